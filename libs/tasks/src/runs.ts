import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { InFlight } from '#core';
import type { Run } from './run.js';

const SHUTDOWN = { type: 'interrupt', cause: 'shutdown' } as const;
const LAST_WRITES = 2500;

/** The runs of this process. */
export class Runs {
  /** Set when a commit that would have given this process a claim failed, and so may have been applied. */
  inDoubt = false;
  private readonly running = new InFlight<Run>();
  private readonly byToken = new InFlight<Run, string>();
  private readonly left = new AbortController();

  constructor() {
    setMaxListeners(0, this.left.signal);
  }

  /** Aborts when this process starts to stop: callers get their handles, and replayable tasks go back at a step. */
  get leaving(): AbortSignal {
    return this.left.signal;
  }

  leave(): void {
    this.left.abort();
  }

  /** Gives the number by which to remove it. */
  add(run: Run): number {
    return this.running.add(run);
  }

  remove(place: number): void {
    this.running.remove(place);
  }

  /** From before a run asks for its claim until its last write. */
  track(run: Run): void {
    this.byToken.set(run.journal.claim.token, run);
  }

  untrack(run: Run): void {
    this.byToken.remove(run.journal.claim.token);
  }

  holding(token: string): Run | undefined {
    return this.byToken.get(token);
  }

  get tracked(): Iterable<Run> {
    return this.byToken.values();
  }

  /**
   * Gives running work until `patience` runs out, and interrupts what is left.
   * @param handBackNow Interrupts at once what may be replayed, instead of waiting for its next step.
   */
  async drain(patience: number, handBackNow: boolean): Promise<void> {
    const halfway = performance.now() + patience / 2;
    await this.quiet(patience, (run) => {
      // A call that may not finish in time needs to be a task by then, or nobody could learn how it ended.
      if (performance.now() > halfway) run.onDetach?.();
      if (handBackNow && run.storing && run.call.entry.replayable && run.betweenSteps) run.end(SHUTDOWN);
    });
    for (const run of this.running.values()) run.end(SHUTDOWN);
    await this.quiet(LAST_WRITES);
  }

  private async quiet(patience: number, visit?: (run: Run) => void): Promise<void> {
    const deadline = performance.now() + patience;
    while (this.running.size + this.byToken.size > 0 && performance.now() < deadline) {
      if (visit) for (const run of this.running.values()) visit(run);
      await sleep(10);
    }
  }
}
