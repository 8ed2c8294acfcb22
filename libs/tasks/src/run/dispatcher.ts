import { isFinal, isSettled, TercetError, ToolResult, type Call, type Catalog, type Outcome } from '#core';
import { withTimeout, type Clock } from '../clock.js';
import { holdFor } from '../model/approvals.js';
import type { Action, Ending } from '../model/machine.js';
import type { TaskRecord } from '../model/record.js';
import { isTurnedAway } from '../model/retry.js';
import { isOwnedBy, outcomeFor, stepValuesOf, takesNoCall, unknownTask } from '../model/views.js';
import type { TaskFactory } from '../store/factory.js';
import { isOutage } from '../store/outage.js';
import type { TaskRepository } from '../store/repository.js';
import type { TaskWatcher } from '../store/watcher.js';
import type { Run } from './run.js';
import type { Runner } from './runner.js';

/** A run that ends right at the deadline is still worth answering with its result. */
const MIN_WAIT_FOR_SAVE_MS = 1000;
/** A store that is up answers within this. */
const STORE_TIMEOUT_MS = 2000;

export interface DispatcherOptions {
  readonly runner: Runner;
  readonly catalog: Pick<Catalog, 'isWrapped'>;
  readonly tasks: TaskRepository;
  readonly factory: TaskFactory;
  readonly watcher: TaskWatcher;
  readonly clock: Clock;
  /** `tasks.wait` */
  readonly defaultWaitMs: number;
}

/** The last step of admission. It decides where a call runs, and gives its caller a result or a task in good time. */
export class Dispatcher {
  constructor(private readonly options: DispatcherOptions) {}

  readonly dispatch = (call: Call): Promise<Outcome> => {
    const { draftId } = call.request;
    if (draftId !== undefined) return this.replaceDraft(call, draftId);
    return this.isKeyedProxy(call) ? this.routeAgainIfTurnedAway(call) : this.route(call);
  };

  private route(call: Call): Promise<Outcome> {
    const { entry, request } = call;
    const { info } = entry;
    if (info.builtin || entry.isCompletion) return this.runOnly(call);

    const waitMs = this.waitFor(call);
    if (info.slow || call.approvals.length > 0 || entry.concurrency) return this.enqueue(call, waitMs);

    const mayBeRepeated = call.idempotencyKey !== undefined || call.parent !== undefined;
    if (request.record || (mayBeRepeated && info.effect === 'write')) return this.storeThenRun(call, waitMs);
    return this.runThenStoreIfSlow(call, waitMs);
  }

  /** With middleware, an error may have come after the upstream did the work. */
  private isKeyedProxy({ idempotencyKey, entry, parent }: Call): boolean {
    if (idempotencyKey === undefined || !entry.info.mounted || parent) return false;
    return !this.options.catalog.isWrapped(entry);
  }

  private waitFor({ entry, request }: Call): number {
    return request.wait ?? (entry.info.slow ? 0 : this.options.defaultWaitMs);
  }

  /** Clients answer "try again" with the same key. That must not find, until its retention ends, a task that never ran. */
  private async routeAgainIfTurnedAway(call: Call): Promise<Outcome> {
    const { tasks, factory, clock } = this.options;
    const outcome = await this.route(call);
    if (outcome.type !== 'failure' || !outcome.task || !isTurnedAway(outcome.error)) return outcome;
    let task = await tasks.get(outcome.task.id);
    if (task.requestId === call.origin.requestId) return outcome;

    // A step that finished is a request that the upstream took.
    while (isTurnedAway(task.error) && stepValuesOf(await tasks.log(task.id)).length === 0) {
      const next = await tasks.find(factory.idForRetry(task.id));
      if (!next) return this.route({ ...call, follows: task.id });
      task = next.value;
    }
    return this.outcomeBy(call, clock.monotonic() + this.waitFor(call), task);
  }

  /** Like any task that gets its answer, it joins the queue, unless the request is to `record` it and run it here. */
  private async replaceDraft(given: Call, draftId: string): Promise<Outcome> {
    const { tasks, factory } = this.options;
    const draft = await tasks.get(draftId);
    if (!isOwnedBy(draft, given.origin)) throw unknownTask(draftId);
    if (given.entry.info.builtin)
      throw new TercetError('unsupported', `"${given.request.tool}" cannot run as a task.`);

    const call = { ...given, request: { ...given.request, contextId: draft.contextId, wait: 0 } };
    const id = factory.idFor(call);
    const isOpen = draft.draft && !isFinal(draft.state);
    if (!isOpen && id !== (draft.continuedAs ?? draftId)) throw takesNoCall(draft);
    const outcome = await (call.request.record ? this.route(call) : this.enqueue(call, 0));
    if (id === draftId) return outcome;
    try {
      await tasks.update(draftId, () => [{ type: 'continue', id }]);
    } catch (error) {
      // The call is stored, so an outage now must not keep its id from the caller. The draft expires.
      if (!isOutage(error)) throw error;
    }
    return outcome;
  }

  /** For what never becomes a task. A `task_*` tool's value has the same shape whatever parts come with it. */
  private async runOnly(call: Call): Promise<Outcome> {
    const run = this.options.runner.create(call);
    void run.start();
    const ending = await run.ended;
    if (ending.type !== 'complete') return outcomeOfUnstored(ending);
    return {
      type: 'result',
      result: new ToolResult(ending.result.json, ending.result.parts, undefined, true),
    };
  }

  /** Stores the call for whichever worker takes it from the queue, or for its approvers. */
  private async enqueue(call: Call, waitMs: number): Promise<Outcome> {
    const { tasks, factory, clock } = this.options;
    const deadline = clock.monotonic() + waitMs;
    const action: Action = call.approvals.length > 0 ? holdFor(call) : { type: 'enqueue' };
    const task = factory.fromCall(call);
    const { applied, stored } = await tasks.create(task, [action]).catch(inDoubt(task.record.id));
    if (applied && waitMs === 0) return { type: 'task', task: tasks.summary(stored.value), uneventful: true };
    return this.outcomeBy(call, deadline, stored.value);
  }

  /** For a call that must be on record before it has any effect. It runs here, where it arrived. */
  private async storeThenRun(call: Call, waitMs: number): Promise<Outcome> {
    const deadline = this.options.clock.monotonic() + waitMs;
    const run = this.options.runner.create(call);
    await run.claim({ retryOutage: false }).catch(inDoubt(run.id));
    const cursorAtStart = run.writer.holdsClaim ? run.task?.cursor : undefined;
    await run.start(waitMs);
    const outcome = await this.outcomeOfRun(call, run, deadline);
    const uneventful =
      outcome.type === 'result' && cursorAtStart !== undefined && outcome.task?.cursor === cursorAtStart + 1;
    return uneventful ? { uneventful, ...outcome } : outcome;
  }

  /** The usual way. The call becomes a task only if it outlasts the wait, detaches or asks a question. */
  private async runThenStoreIfSlow(call: Call, waitMs: number): Promise<Outcome> {
    const { runner, clock } = this.options;
    const deadline = clock.monotonic() + waitMs;
    const run = runner.create(call);
    const running = run.start(waitMs);
    if (running) await running;
    if (run.endedAs && run.endedAs.type !== 'ask' && !run.isTask) return outcomeOfUnstored(run.endedAs);

    // Only the task has what was emitted, so a run that ended right after must not be answered before it is stored.
    if (run.isTask && call.request.detachOnOutput) await withTimeout(clock, run.claim(), STORE_TIMEOUT_MS);

    // While the store is down or the caller's quota is full, the call keeps its connection and is answered on it.
    // Only a question cannot be: it needs a task, and without one the call is refused.
    const answerable = run.ended.then((ending) => (ending.type === 'ask' ? run.claim() : undefined));
    await Promise.race([answerable, run.claim().catch(() => answerable)]);
    return this.outcomeOfRun(call, run, deadline);
  }

  private async outcomeOfRun(call: Call, run: Run, deadline: number): Promise<Outcome> {
    const { tasks, clock } = this.options;
    run.stopReporting();
    const release = run.call.request.retain?.();
    if (release) void run.stopped.then(release);
    const { endedAs: ending, task: beforeSave } = run;
    if (!beforeSave) return outcomeOfUnstored(await run.ended);
    if (!ending) return { type: 'task', task: tasks.summary(beforeSave) };

    await withTimeout(clock, run.saved, Math.max(deadline - clock.monotonic(), MIN_WAIT_FOR_SAVE_MS));
    const task = run.task ?? beforeSave;
    if (task.state !== 'completed' || ending.type !== 'complete') return this.outcomeBy(call, deadline, task);
    return outcomeFor({ ...tasks.summary(task), result: tasks.result(ending.result) });
  }

  /** Waits for a stored task until the deadline. It exists, so an outage now must not keep its id from the caller. */
  private async outcomeBy(call: Call, deadline: number, known: TaskRecord): Promise<Outcome> {
    const { tasks, watcher, runner, clock } = this.options;
    const ms = deadline - clock.monotonic();
    try {
      const task =
        ms > 0 && !isSettled(known.state)
          ? await watcher.waitFor(known.id, ({ state }) => isSettled(state), { ms, signal: runner.leaving })
          : known;
      return outcomeFor(await tasks.snapshot(task, call.parent ? undefined : call.origin.memory));
    } catch (error) {
      if (!isOutage(error) || isFinal(known.state)) throw error;
      return { type: 'task', task: tasks.summary(known) };
    }
  }
}

/** A store can take a write and fail before it says so. The caller must not be told that such a call will not run. */
function inDoubt(id: string): (error: unknown) => never {
  return (cause) => {
    if (!(cause instanceof TercetError) || !isOutage(cause)) throw cause;
    const doubt = `If the call was stored all the same, it will run as the task ${id}. Look for that before you send it again without an idempotency key.`;
    throw new TercetError(cause.code, `${cause.message} ${doubt}`, {
      cause: cause.cause,
      retryAfterMs: cause.retryAfterMs,
    });
  };
}

function outcomeOfUnstored(ending: Ending): Outcome {
  if (ending.type === 'fail') return { type: 'failure', error: ending.error };
  if (ending.type !== 'complete')
    throw new Error(`A call that is not stored cannot end in "${ending.type}".`);
  const { json, parts, mcp } = ending.result;
  return { type: 'result', result: new ToolResult(json, parts, mcp) };
}
