import { messageOf, quote, TercetError, ToolError, ToolResult } from '#core';
import type { StepEntry } from './record.js';
import { restore, withinLimit } from './results.js';
import { RunEnded, type Run } from './run.js';

/** Runs a handler's steps, each once in the life of its task. */
export class Steps {
  private readonly seen = new Set<string>();

  constructor(private readonly run: Run) {}

  async perform(name: string, work: () => unknown, idempotent: boolean): Promise<ToolResult> {
    const { run } = this;
    run.ensureLive();
    if (this.seen.has(name)) {
      throw this.final(
        new Error(`The step name ${quote(name)} is used twice. In a loop, add the item's id to it.`),
      );
    }
    this.seen.add(name);

    const recorded = run.resumed?.history.step(name);
    if (recorded) return this.replay(recorded);

    if (
      run.services.runs.leaving.aborted &&
      run.journal.holdsClaim &&
      run.call.entry.replayable &&
      run.betweenSteps
    ) {
      throw run.wind({ type: 'interrupt', cause: 'shutdown' });
    }
    run.journal.ensureRoom();
    return run.during(() => this.record(name, work, idempotent));
  }

  private async record(name: string, work: () => unknown, idempotent: boolean): Promise<ToolResult> {
    const { run } = this;
    const { journal } = run;
    if (!idempotent) {
      // The mark is durable before the effect begins, so whoever finds it after a crash knows not to go again.
      journal.openSteps.add(name);
      await journal.save();
      run.ensureLive();
    }
    let returned: unknown;
    try {
      returned = await work();
    } catch (error) {
      if (idempotent || error instanceof RunEnded) throw error;
      const code = error instanceof TercetError ? error.code : undefined;
      journal.addStep({ type: 'step', name, thrown: { code, message: messageOf(error) } });
      await journal.save();
      throw this.final(error);
    }
    const result = this.encode(name, returned, idempotent);
    journal.addStep({ type: 'step', name, json: result.json, parts: result.parts });
    await journal.save();
    return result;
  }

  /** A once-only step whose result cannot be kept has still had its effect. It stays open, so nothing repeats it. */
  private encode(name: string, returned: unknown, idempotent: boolean): ToolResult {
    try {
      return withinLimit(ToolResult.from(returned), this.run.services.limits);
    } catch (err) {
      if (idempotent) throw this.final(err);
      this.run.log.error({ err }, `The result of the step ${quote(name)} cannot be recorded.`);
      const problem =
        'ran, but its result is not JSON or is too large to record, so the tool could not go on';
      throw new TercetError('outcome_unknown', `The step ${quote(name)} ${problem}.`);
    }
  }

  private replay({ thrown, ...result }: StepEntry): ToolResult {
    if (!thrown) return restore(result);
    const { code, message } = thrown;
    if (code === 'tool_error') throw new ToolError(message);
    throw this.final(code ? new TercetError(code, message) : new Error(message));
  }

  private final(error: unknown): unknown {
    (this.run.recordedErrors ??= new Set()).add(error);
    return error;
  }
}
