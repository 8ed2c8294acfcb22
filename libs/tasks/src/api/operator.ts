import { isFinal, isInScope, Mask, qualifiedId, TercetError } from '#core';
import type { Catalog, Origin, TaskEvent, TenantScope } from '#core';
import type { Action } from '../model/machine.js';
import { maskEntry, maskEvent, maskOf, maskTask } from '../model/masking.js';
import { CALLBACK_TOKEN, type LogEntry } from '../model/log.js';
import { needsOperator, type TaskRecord } from '../model/record.js';
import { hasRun, planRetry, type RetryPlan } from '../model/retry.js';
import { isUndoStep, needsDecision } from '../model/undo.js';
import { unknownTask } from '../model/views.js';
import { callIn, type TaskFactory } from '../store/factory.js';
import { listTasks, type Page, type TaskFilter } from '../store/listing.js';
import { readWithRoom } from '../store/repository.js';
import type { TaskFiles } from '../store/task-files.js';
import type { Undos } from '../store/undos.js';
import type { TaskWatcher } from '../store/watcher.js';
import { cancelTask, observeAction, wrongState, type ActionOptions } from './actions.js';

export interface OperatorOptions extends ActionOptions {
  readonly catalog: Catalog;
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
}

interface Plan extends RetryPlan {
  /** The task that the retry goes on from, and its undo. */
  readonly from: TaskRecord;
  readonly undo?: TaskRecord;
  /** An undo that has to end first: its own, or that of a tool that it called. */
  readonly undoing?: TaskRecord;
  readonly opening: Action;
}

export interface OperatorFilter extends TaskFilter {
  readonly tenant?: string;
  /** An id within `tenant`, or else within the operator's scope. If that is all, it is of a caller without a tenant. */
  readonly caller?: string;
}

/** The tasks in an operator's scope. Others do not exist. Whoever makes one has checked that the caller is an operator. */
export class Operator {
  constructor(
    private readonly options: OperatorOptions,
    private readonly origin: Origin,
    private readonly scope: TenantScope,
  ) {}

  async list({ caller: id, tenant, ...filter }: OperatorFilter): Promise<Page<TaskRecord>> {
    if (tenant !== undefined && !isInScope(this.scope, { tenant })) return { tasks: [] };
    const scope = tenant === undefined ? this.scope : { tenant };
    const caller = id === undefined ? undefined : qualifiedId({ id, ...(scope !== 'all' && scope) });
    const page = await listTasks(this.options.store, { scope, caller, withOnBehalf: true }, filter);
    return { ...page, tasks: page.tasks.map((task) => this.withoutLog(task)) };
  }

  async get(id: string): Promise<TaskRecord> {
    const task = await this.options.tasks.get(id);
    if (!isInScope(this.scope, task.caller)) throw unknownTask(id);
    return task;
  }

  /** The log goes on with the steps of the task's undo, if it has one. */
  async show(id: string): Promise<{ task: TaskRecord; undo?: TaskRecord; log: LogEntry[] }> {
    const { tasks, undos } = this.options;
    const task = await this.get(id);
    const undo = await undos.find(task);
    const undone = undo ? await tasks.filterLog(undo, (entry): entry is LogEntry => isUndoStep(entry)) : [];
    const read = async () => [...(await tasks.log(id, 0, task.cursor)), ...undone];
    const log = await readWithRoom(this.origin, task.bytes, read);
    const sensitive = this.sensitiveIn(task);
    if (sensitive.length === 0) return { task, undo, log };
    const mask = maskOf(sensitive, log);
    return {
      task: maskTask(task, mask),
      undo: undo && maskTask(undo, mask),
      log: log.map((entry) => maskEntry(entry, mask)),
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
        !isResumed ? [{ type: 'cancel' }] : undefined,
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
  private withoutLog(task: TaskRecord): TaskRecord {
    const sensitive = this.sensitiveIn(task);
    if (sensitive.length === 0) return task;
    const masked = maskTask(task, new Mask(true));
    // A message may quote a callback URL, but a signal's name cannot.
    const showsName = task.waiting?.for === 'signal' && sensitive.every((field) => field === CALLBACK_TOKEN);
    return showsName ? { ...masked, waiting: task.waiting } : masked;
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
