import { setMaxListeners } from 'node:events';
import { Executor, InFlight, type Call } from '#core';
import { sleep } from '../clock.js';
import { Context, type ContextOptions } from './context.js';
import { SHUTDOWN } from './endings.js';
import { Run, type QueuedTask, type RunOptions } from './run.js';
import type { RunWriterOptions } from './writer.js';

/** How long a stopping process waits for the endings of its runs to be saved. */
const LAST_WRITES_MS = 2500;
const DRAIN_POLL_MS = 10;

export type RunnerOptions = RunWriterOptions &
  Pick<RunOptions, 'observer'> &
  Omit<ContextOptions, 'executor' | 'leaving' | 'limits'>;

/** Creates the runs of this process, and drains them when it stops. */
export class Runner {
  private readonly active = new InFlight<Run>();
  private readonly left = new AbortController();
  private readonly runOptions: RunOptions;
  private readonly undoOptions: RunOptions;

  constructor(private readonly options: RunnerOptions) {
    setMaxListeners(0, this.leaving);
    const { catalog, limits } = options;
    const executor = new Executor({
      catalog,
      maxResultBytes: limits.result,
      beforeReentry: Context.beforeReentry,
      afterGuards: Context.afterGuards,
      keepFiles: Context.keepFiles,
    });
    const contextOptions = { ...options, executor, leaving: this.leaving };
    const execute = (run: Run) => executor.execute(run.call, new Context(run, contextOptions));
    this.runOptions = { ...options, executor, execute, active: this.active };
    this.undoOptions = {
      ...this.runOptions,
      execute: (run) => Context.undo(new Context(run, contextOptions)),
      // It starts with a copy of a log that may be full.
      limits: { ...limits, taskEvents: limits.taskEvents * 3, taskBytes: limits.taskBytes * 3 },
    };
  }

  /** Aborts when this process starts to stop: callers get their handles, and replayable tasks go back at a step. */
  get leaving(): AbortSignal {
    return this.left.signal;
  }

  create(call: Call, queued?: QueuedTask): Run {
    return new Run(call, queued?.stored.value.undoOf ? this.undoOptions : this.runOptions, queued);
  }

  leave(): void {
    this.left.abort();
  }

  /**
   * Gives running work `timeoutMs` to end, and interrupts what is left.
   * @param handBackNow Interrupts at once what may be replayed, instead of waiting for its next step.
   */
  async drain(timeoutMs: number, handBackNow: boolean): Promise<void> {
    const { clock } = this.options;
    const halfway = clock.monotonic() + timeoutMs / 2;
    await this.untilIdle(timeoutMs, (run) => {
      // A call that may not finish in time needs to be a task by then, or nobody could learn how it ended.
      if (clock.monotonic() > halfway) run.detach();
      if (handBackNow && run.isTask && run.call.entry.replayable && run.isBetweenSteps) run.end(SHUTDOWN);
    });
    for (const run of this.active.values()) run.end(SHUTDOWN);
    await this.untilIdle(LAST_WRITES_MS);
  }

  private async untilIdle(timeoutMs: number, visit?: (run: Run) => void): Promise<void> {
    const { clock, claims } = this.options;
    const deadline = clock.monotonic() + timeoutMs;
    while (this.active.size + claims.size > 0 && clock.monotonic() < deadline) {
      if (visit) for (const run of this.active.values()) visit(run);
      await sleep(clock, DRAIN_POLL_MS);
    }
  }
}
