import { Content, isFinal, TercetError, ToolError, type Outcome, type ToolResult } from '#core';
import { deriveId, fingerprintOf } from './ids.js';
import { persistently } from './outage.js';
import { relay } from './questions.js';
import type { TaskRecord } from './record.js';
import type { Run } from './run.js';
import { outcomeOf } from './snapshot.js';
import type { Steps } from './steps.js';
import { waitFor } from './watch.js';

/**
 * `ctx.call`. The called tool's task has an id derived from the step, so a replay finds it again instead of
 * making another: that is why the step counts as idempotent even when the tool is a `write`.
 */
export class NestedCalls {
  private readonly occurrences = new Map<string, number>();

  constructor(
    private readonly run: Run,
    private readonly steps: Steps,
  ) {}

  async call(tool: string, input: unknown = {}): Promise<ToolResult> {
    // Named by input and not by order, as concurrent calls may start in another order on a replay.
    const inputJson = JSON.stringify(input);
    const digest = fingerprintOf(tool, inputJson);
    const occurrence = (this.occurrences.get(digest) ?? 0) + 1;
    this.occurrences.set(digest, occurrence);
    const name = `call ${tool} ${digest} ${occurrence}`;

    const work = async () => {
      const { parts, value } = await this.finalResult(name, tool, JSON.parse(inputJson));
      return new Content(parts, value);
    };
    return this.steps.perform(name, work, true);
  }

  private async finalResult(step: string, tool: string, input: unknown): Promise<ToolResult> {
    const { run } = this;
    const { services } = run;
    const id = deriveId(services.salt, 'call', run.id, step);

    const earlier = run.resumed && (await persistently(run.signal, () => services.ledger.read(id)));
    let outcome = earlier ? undefined : await this.invoke(id, tool, input);
    while (!outcome || outcome.type === 'task') {
      const ended = await this.follow(id);
      outcome = await persistently(run.signal, () => outcomeOf(services, ended));
    }
    if (outcome.type === 'result') return outcome.result;
    const { code, message } = outcome.error;
    throw code === 'tool_error' ? new ToolError(message) : new TercetError(code, message);
  }

  private async invoke(taskId: string, tool: string, input: unknown): Promise<Outcome> {
    const { run } = this;
    const { origin, entry, request, nesting } = run.call;
    const parent = { entry, nesting: { parentId: run.id, taskId, depth: (nesting?.depth ?? 0) + 1 } };
    const call = { tool, input, abilities: request.abilities, abandoned: () => run.signal };
    // A task can afford to wait out an outage. A caller that is still on the line cannot.
    const attempt = () => run.services.invoker.invoke(origin, call, parent);
    try {
      return await (run.storing ? persistently(run.signal, attempt) : attempt());
    } catch (cause) {
      // The input was this tool's doing, so it must not read as a mistake in the caller's own.
      if (cause instanceof TercetError && cause.code === 'invalid_input')
        throw new Error(cause.message, { cause });
      throw cause;
    }
  }

  /** Waits for the called task to end, passing its questions on. */
  private async follow(id: string): Promise<TaskRecord> {
    const { run } = this;
    const { services, signal } = run;
    // Stored, so that canceling this task cancels that one. Without room to store it, it still works.
    await run.store().catch(() => undefined);
    run.onWait?.();
    for (;;) {
      const needsUs = (task: TaskRecord) => isFinal(task.state) || task.state === 'input_required';
      const task = await persistently(signal, () => waitFor(services, id, needsUs, { signal }));
      signal.throwIfAborted();
      if (!task.questions) return task;
      const answer = { type: 'answer', ...relay(run, task.questions, `${id} ${task.cursor}`) } as const;
      const answerIfStillAsked = ({ cursor }: TaskRecord) => (cursor === task.cursor ? answer : undefined);
      await persistently(signal, () => services.ledger.update(id, answerIfStillAsked));
    }
  }
}
