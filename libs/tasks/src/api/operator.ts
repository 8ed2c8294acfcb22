import { isFinal, isInScope, Mask, TercetError } from '#core';
import type { Approvals, Catalog, Origin, Store, TaskEvent, TenantScope } from '#core';
import type { Clock } from '../clock.js';
import { missingApprovals } from '../model/approvals.js';
import type { Action } from '../model/machine.js';
import { maskEntry, maskEvent, maskOf, maskTask } from '../model/masking.js';
import { CALLBACK_TOKEN, type LogEntry } from '../model/log.js';
import { needsOperator, type TaskRecord } from '../model/record.js';
import { hasRun, planRetry, type RetryPlan } from '../model/retry.js';
import { isUndoStep, needsDecision } from '../model/undo.js';
import { unknownTask } from '../model/views.js';
import { callIn, type TaskFactory } from '../store/factory.js';
import { listChildren } from '../store/listing.js';
import { readWithRoom } from '../store/repository.js';
import type { TaskFile, TaskFiles } from '../store/task-files.js';
import type { Undos } from '../store/undos.js';
import type { TaskWatcher } from '../store/watcher.js';
import { listProcesses, versionedName } from '../worker/processes.js';
import { cancelTask, observeAction, wrongState, type ActionOptions } from './actions.js';
import { searchTasks, type OperatorFilter, type SearchResult } from './search.js';

export interface OperatorOptions extends ActionOptions {
  readonly store: ActionOptions['store'] & Pick<Store, 'presence'>;
  readonly catalog: Catalog;
  readonly clock: Clock;
  readonly undos: Undos;
  readonly files?: TaskFiles;
  readonly factory: TaskFactory;
  readonly watcher: TaskWatcher;
}

export interface RetryAdvice {
  /** The ids of the retries so far. */
  readonly retries: readonly string[];
  readonly possible: boolean;
  /** Why it needs force, if it does. */
  readonly risk?: string;
  /** The id of an undo that has to end before it is possible. */
  readonly undoing?: string;
}

interface Plan extends RetryPlan {
  /** The task that the retry goes on from, and its undo. */
  readonly from: TaskRecord;
  readonly undo?: TaskRecord;
  /** An undo that has to end first: its own, or that of a tool that it called. */
  readonly undoing?: TaskRecord;
  readonly opening: Action;
}

/** A task as operators see it, with its sensitive values masked. */
export interface OperatorTask extends TaskRecord {
  /** While it is held: one of each list has yet to approve. */
  readonly approvers?: Approvals;
  /** In a listing, where its error is `internal`: the message that callers are not told. */
  readonly exception?: string;
}

export interface TaskDetails {
  readonly task: OperatorTask;
  readonly retry: RetryAdvice;
  readonly undo?: OperatorTask;
  readonly children: { readonly tasks: OperatorTask[]; readonly total: number };
  readonly files: TaskFile[];
  /** It is queued, and no live worker has its tool in its version. */
  readonly lacksWorker: boolean;
  /** It goes on with the steps of the task's undo, if it has one. */
  readonly log: LogEntry[];
  /** The length of the whole log, for the next read's `after`. */
  readonly cursor: number;
}

const MAX_CHILDREN_SHOWN = 50;

/** The tasks in an operator's scope. Others do not exist. Whoever makes one has checked that the caller is an operator. */
export class Operator {
  constructor(
    private readonly options: OperatorOptions,
    private readonly origin: Origin,
    private readonly scope: TenantScope,
  ) {}

  /** `countedAt` is from before the counts, so every task that has not changed since is in them. */
  async list(filter: OperatorFilter): Promise<SearchResult<OperatorTask> & { countedAt: number }> {
    const countedAt = this.options.clock.now();
    const found = await searchTasks(this.options.store, this.scope, filter);
    const tasks = await Promise.all(found.tasks.map((task) => this.withException(task)));
    return { ...found, tasks, countedAt };
  }

  async get(id: string): Promise<TaskRecord> {
    const task = await this.options.tasks.get(id);
    if (!isInScope(this.scope, task.caller)) throw unknownTask(id);
    return task;
  }

  /** @param after How many entries of the log to leave out, for a reader who has those. */
  async show(id: string, after = 0): Promise<TaskDetails> {
    const { store, tasks, undos } = this.options;
    const task = await this.get(id);
    const retry = await this.retryAdvice(task);
    const [undo, children, files = [], lacksWorker] = await Promise.all([
      undos.find(task),
      listChildren(store, id, MAX_CHILDREN_SHOWN),
      this.options.files?.list(task),
      this.lacksWorker(task),
    ]);
    const undone = undo ? await tasks.filterLog(undo, (entry): entry is LogEntry => isUndoStep(entry)) : [];
    const sensitive = this.sensitiveIn(task);
    // The values to mask may be anywhere in the log.
    const skip = sensitive.length > 0 ? 0 : Math.min(after, task.cursor);
    const read = async () => [...(await tasks.log(id, skip, task.cursor - skip)), ...undone];
    const log = await readWithRoom(this.origin, skip < task.cursor ? task.bytes : 0, read);
    const details = {
      task: this.withApprovers(task),
      ...{ retry, undo, files, lacksWorker },
      children: { ...children, tasks: children.tasks.map((child) => this.withoutLog(child)) },
      log: log.slice(after - skip),
      cursor: task.cursor + undone.length,
    };
    if (sensitive.length === 0) return details;

    const mask = maskOf(sensitive, log);
    return {
      ...details,
      task: maskTask(details.task, mask),
      undo: undo && maskTask(undo, mask),
      children: { ...children, tasks: details.children.tasks.map((child) => maskTask(child, mask)) },
      // Nothing in a file can be masked, so there is no link to it.
      files: files.map(({ name, mediaType, size }) => ({ name: name && mask.text(name), mediaType, size })),
      log: details.log.map((entry) => maskEntry(entry, mask)),
    };
  }

  watch(id: string, after: number, signal: AbortSignal): AsyncGenerator<TaskEvent, void, undefined> {
    const events = this.options.watcher.events(() => this.get(id), after, signal, this.origin.memory);
    return this.masked(id, events);
  }

  async cancel(id: string): Promise<TaskRecord> {
    return this.withoutLog(await cancelTask(this.options, this.origin, (await this.get(id)).id));
  }

  /** The retries that followed a task, in order: each is a retry of the one before. */
  async retriesOf({ id, error }: TaskRecord): Promise<TaskRecord[]> {
    const { tasks, factory } = this.options;
    const retry = error && (await tasks.find(factory.idForRetry(id)))?.value;
    return retry ? [retry, ...(await this.retriesOf(retry))] : [];
  }

  /** What `retry` would do now: nothing, or start a new task, and in that case whether it needs force and why. */
  async retryAdvice(task: TaskRecord): Promise<RetryAdvice> {
    if (task.undoOf) return { retries: [], possible: needsOperator(task) };
    const retries = await this.retriesOf(task);
    const hasFailed = task.state === 'failed' && !task.parent && (retries.at(-1) ?? task).error !== undefined;
    const plan = hasFailed ? await this.planAfter([task, ...retries]) : undefined;
    return {
      retries: retries.map(({ id }) => id),
      possible: plan !== undefined && !plan.undoing,
      risk: plan?.risk,
      undoing: plan?.undoing?.id,
    };
  }

  /**
   * A final state is final, so a retry is a new task: the same caller's, with the failed one's input, finished
   * steps and answers. It needs its approvals again. While a retry is under way or has completed, this gives that one.
   */
  async retry(id: string, { force }: { force: boolean }): Promise<TaskRecord> {
    const { tasks, factory } = this.options;
    const task = await this.get(id);
    if (task.undoOf) return this.resume(task);
    if (task.state !== 'failed') throw wrongState(task, 'there is nothing to retry');
    if (task.parent)
      throw new TercetError('wrong_state', `Retry the task that called this one: ${task.parent.id}.`);
    const retries = await this.retriesOf(task);
    const last = retries.at(-1) ?? task;
    if (!last.error) return this.withoutLog(last);

    const plan = await this.planAfter([task, ...retries]);
    const { risk, undo } = plan;
    if (plan.undoing) throw stillUndoing(plan.undoing);
    if (risk && !force)
      throw new TercetError(
        'wrong_state',
        `${risk} Check the system that it acts on, then retry with force.`,
      );
    // The retry builds on the steps, so an undo that was waiting for this decision must never run.
    if (undo && !isFinal(undo.state)) {
      const { applied } = await tasks.update(undo.id, ({ isResumed }) =>
        !isResumed ? [{ type: 'cancel', by: this.origin.caller.id }] : undefined,
      );
      if (!applied) throw stillUndoing(undo);
    }
    const { applied, stored } = await tasks.create(factory.retryOf(last, plan, this.origin), [
      { type: 'enqueue' },
    ]);
    if (applied) observeAction(this.options, this.origin, 'retried', task);
    await this.options.files?.handOver(stored.value, plan.inherited);
    return this.withoutLog(stored.value);
  }

  private async resume(undo: TaskRecord): Promise<TaskRecord> {
    const { applied, stored } = await this.options.tasks.update(undo.id, () => [{ type: 'resume' }]);
    const task = stored?.value ?? undo;
    if (task.state === 'canceled') throw wrongState(task, 'there is nothing to retry');
    if (applied) observeAction(this.options, this.origin, 'retried', task);
    return this.withoutLog(task);
  }

  /** A field that was marked after the task was stored counts too. */
  private sensitiveIn({ sensitive = [], tool }: TaskRecord): string[] {
    return [...sensitive, ...(this.options.catalog.entries.get(tool)?.sensitive ?? [])];
  }

  /** The values to mask are in the log. Where that is not read, the task's messages are masked whole. */
  private withoutLog(stored: TaskRecord): OperatorTask {
    const task = this.withApprovers(stored);
    const sensitive = this.sensitiveIn(task);
    if (sensitive.length === 0) return task;
    const masked = maskTask(task, new Mask(true));
    // A message may quote a callback URL, but a signal's name cannot.
    const showsName = task.waiting?.for === 'signal' && sensitive.every((field) => field === CALLBACK_TOKEN);
    return showsName ? { ...masked, waiting: task.waiting } : masked;
  }

  private async lacksWorker({ state, tool, version }: TaskRecord): Promise<boolean> {
    if (state !== 'queued') return false;
    const name = versionedName(tool, version);
    return !(await listProcesses(this.options.store)).some(({ tools }) => tools.includes(name));
  }

  private withApprovers(task: TaskRecord): OperatorTask {
    if (task.state !== 'awaiting_approval') return task;
    return { ...task, approvers: missingApprovals(this.options.catalog, task) };
  }

  /** "Internal error" would be all that a listing says of such a task. */
  private async withException(task: TaskRecord): Promise<OperatorTask> {
    if (task.error?.code !== 'internal' || this.sensitiveIn(task).length > 0) return this.withoutLog(task);
    const [last] = await this.options.tasks.log(task.id, task.cursor - 1, 1);
    return { ...task, exception: last?.type === 'state' ? last.exception?.message : undefined };
  }

  private async *masked(
    id: string,
    events: AsyncIterable<TaskEvent>,
  ): AsyncGenerator<TaskEvent, void, undefined> {
    let mask: Mask | undefined;
    let knownUpTo = 0;
    for await (const event of events) {
      // A new value can only come with an answer or a result, and so with a message or a change of state.
      if (
        knownUpTo === 0 ||
        (event.cursor > knownUpTo && (event.type === 'state' || event.type === 'message'))
      ) {
        const task = await this.get(id);
        const sensitive = this.sensitiveIn(task);
        mask =
          sensitive.length > 0
            ? maskOf(sensitive, await this.options.tasks.log(id, 0, task.cursor))
            : undefined;
        knownUpTo = task.cursor;
      }
      yield mask ? maskEvent(event, mask) : event;
    }
  }

  /** A retry goes on from the last of a task and its retries that ran, since that one may have done more. */
  private async planAfter([first, ...retries]: [TaskRecord, ...TaskRecord[]]): Promise<Plan> {
    const { tasks, undos } = this.options;
    const from = retries.at(-1) ?? first;
    const log = await tasks.log(from.id, 0, from.cursor);
    const undo = await (from.hasUndo ? undos.start(from) : undos.find(from));
    if (from !== first && !hasRun(log) && !undo) return this.planAfter([first, ...retries.slice(0, -1)]);

    const isUndecided = needsDecision(from) && !undo?.isResumed;
    const plan = planRetry(from, log, !isUndecided && (undo !== undefined || from.terms.tidies === true));
    const sensitive = this.sensitiveIn(from);
    const risk = plan.risk && sensitive.length > 0 ? maskOf(sensitive, log).text(plan.risk) : plan.risk;
    // A called tool starts over in a retry, so what it did the first time must be dealt with before.
    const below = await undos.startBelow(from.id, log);
    const undoing = [...below, ...(undo && !isUndecided ? [undo] : [])].find(({ state }) => !isFinal(state));
    return {
      ...plan,
      risk,
      from,
      undo,
      undoing,
      opening: { ...callIn(from, log), inherited: plan.inherited },
    };
  }
}

function stillUndoing(undo: TaskRecord): TercetError {
  return new TercetError(
    'wrong_state',
    `The task is being undone by the task ${undo.id}. That has to end first.`,
  );
}
