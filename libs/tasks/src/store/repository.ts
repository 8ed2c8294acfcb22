import { authenticatedId, isFinal, isStoredFile, TercetError, ToolResult } from '#core';
import type {
  Log,
  LogPage,
  Observer,
  Origin,
  Part,
  ReplyMemory,
  Stored,
  Task,
  TaskEvent,
  Updated,
} from '#core';
import { andThen } from '../and-then.js';
import * as keys from '../model/keys.js';
import type { Action } from '../model/machine.js';
import type { LogEntry, StoredResult } from '../model/log.js';
import { isHidden, type TaskRecord } from '../model/record.js';
import {
  eventsOf,
  failureIn,
  pollingFor,
  resultOf,
  summaryOf,
  takesNoCall,
  unknownTask,
} from '../model/views.js';
import type { NewTask } from './factory.js';
import type { StoreFormat } from './format.js';
import { logFailure } from './outage.js';
import { planChange, type HeldPermit, type Plan, type PlanOptions } from './plan.js';

/** A page of a log up to this size is read without asking for room. */
export const SMALL_PAGE_BYTES = 32 * 1024;

/** Reads this many bytes of logs for a reply, once there is room for them. */
export function readWithRoom<T>({ memory }: Origin, bytes: number, read: () => Promise<T>): Promise<T> {
  return memory && bytes > SMALL_PAGE_BYTES ? memory.readWithRoom(bytes, read) : read();
}

export type StoredTask = Stored<TaskRecord>;

/** Picks what to do to a task as it is now. It is asked again if someone else writes first. */
type Decide = (task: TaskRecord) => readonly Action[] | undefined | Promise<readonly Action[] | undefined>;

export interface TaskUpdate {
  /** False if nothing was decided, the task's state forbids it, or its tool is at its `concurrency`. */
  readonly applied: boolean;
  /** The task as it was left. Absent if there is no such task. */
  readonly stored?: StoredTask;
}

export interface TaskRepositoryOptions extends PlanOptions {
  readonly format: StoreFormat;
  /** `tasks.maxWait` */
  readonly maxWaitMs: number;
  /** Makes a new link to a stored file. */
  readonly linkTo?: (fileId: string) => string;
  readonly observer: Observer;
  readonly log: Log;
}

/** Keeps tasks in the store. Each change is one commit: record, log, indexes, counters and notices together. */
export class TaskRepository {
  constructor(private readonly options: TaskRepositoryOptions) {}

  find(id: string): Promise<StoredTask | undefined> {
    return keys.isTaskId(id) ? this.options.store.get(keys.taskKey(id)) : Promise.resolve(undefined);
  }

  /** @throws TercetError `unknown_task` */
  async get(id: string): Promise<TaskRecord> {
    const stored = await this.find(id);
    if (!stored) throw unknownTask(id);
    return stored.value;
  }

  log(id: string, skip?: number, limit?: number): Promise<LogEntry[]> {
    return this.options.store.log<LogEntry>(keys.taskKey(id), skip, limit);
  }

  /** The next few entries of a task's log, or one large entry, for which it first waits for room. */
  async logPage(id: string, skip: number, memory?: ReplyMemory): Promise<LogPage<LogEntry>> {
    const read = (bytes: number) => this.options.store.logPage<LogEntry>(keys.taskKey(id), skip, bytes);
    const page = await read(SMALL_PAGE_BYTES);
    const { entries, nextBytes } = page;
    if (entries.length > 0 || nextBytes === 0) return page;
    return memory ? memory.readWithRoom(nextBytes, () => read(nextBytes)) : read(nextBytes);
  }

  /** The entries after the first `skip` that `keep` picks. It goes page by page, so the others are never all in memory. */
  async filterLog<T extends LogEntry>(
    { id, cursor }: TaskRecord,
    keep: (entry: LogEntry) => entry is T,
    skip = 0,
  ): Promise<T[]> {
    const kept: T[] = [];
    while (skip < cursor) {
      const { entries } = await this.logPage(id, skip);
      if (entries.length === 0) break;
      kept.push(...entries.slice(0, cursor - skip).filter(keep));
      skip += entries.length;
    }
    return kept;
  }

  /** A task as its caller sees it, without the result. */
  summary(task: TaskRecord): Task {
    return summaryOf(task, pollingFor(task, this.options.maxWaitMs, this.options.clock.now()));
  }

  /** A stored result as its reader sees it. It has only the ids of its files, and each read makes new links to them. */
  readonly result = (stored: StoredResult): ToolResult => {
    const { linkTo } = this.options;
    if (!linkTo || !stored.parts.some(isStoredFile)) return resultOf(stored);
    const link = (part: Part) => (isStoredFile(part) ? { ...part, uri: linkTo(part.fileId) } : part);
    return new ToolResult(stored.json, stored.parts.map(link));
  };

  /** The events among these entries of a log, which follow the first `skipped`. */
  events(entries: readonly LogEntry[], skipped: number): TaskEvent[] {
    return eventsOf(entries, skipped, this.result);
  }

  /** A task as its caller sees it, with its result if it has one. */
  async snapshot(task: TaskRecord, memory?: ReplyMemory): Promise<Task> {
    // A result is missing if the task has expired since it was read, or if a failover has undone its end.
    const whole = (await this.withEnd(task, memory)) ?? (await this.withEnd(await this.get(task.id), memory));
    if (!whole) throw unknownTask(task.id);
    return whole;
  }

  /**
   * Stores a new task, or finds the one that an equal call stored under its id, in which case `applied` is false.
   * A draft under that id is replaced.
   * @throws TercetError `key_conflict` if that task is of another call, `wrong_state` or `quota_exceeded`.
   */
  async create({ record, opening }: NewTask, actions: readonly Action[]): Promise<Required<TaskUpdate>> {
    const { applied, stored } = await this.put(record, [opening, ...actions]);
    if (!stored) throw new Error(`The task ${record.id} cannot start with these actions.`);
    if (stored.value.draft) throw takesNoCall(stored.value);
    if (stored.value.fingerprint === record.fingerprint) return { applied, stored };
    throw new TercetError(
      'key_conflict',
      'This idempotency key was already used with another tool or input. Use a new key for a new call.',
    );
  }

  /** Stores a draft, or renews one. Gives the task as it is left, which may have got its call or ended meanwhile. */
  async saveDraft(draft: TaskRecord): Promise<TaskRecord> {
    return (await this.put(draft, [])).stored?.value ?? draft;
  }

  /** @param lastSeen Saves the first read, where the caller has just seen the task. */
  update(id: string, decide: Decide, lastSeen?: StoredTask): Promise<TaskUpdate> {
    if (!keys.isTaskId(id)) return Promise.resolve({ applied: false });
    const plan = (task?: TaskRecord) =>
      task && andThen(decide(task), (actions) => actions && planChange(this.options, task, actions, false));
    return this.commit(id, plan, lastSeen);
  }

  /** Applies an action that was chosen for the task as it was seen, unless the task has moved on since. */
  applyIfUnchanged(seen: StoredTask, action: Action): Promise<TaskUpdate> {
    const { id, cursor, claim } = seen.value;
    const isUnchanged = (task: TaskRecord) => task.cursor === cursor && task.claim?.writes === claim?.writes;
    return this.update(id, (task) => (isUnchanged(task) ? [action] : undefined), seen);
  }

  async remove({ revision, value: task }: StoredTask): Promise<void> {
    await this.options.store.commit([
      { remove: keys.taskKey(task.id), revision },
      keys.counters.bytes(task, -task.bytes),
    ]);
  }

  heldPermits(): Promise<HeldPermit[]> {
    return this.options.store
      .range<HeldPermit>(keys.PERMITS_INDEX, { limit: 1000 })
      .then((listed) => listed.map(({ value }) => value));
  }

  /** Gives back the permit, if any, that was kept for the handler of a claim. */
  async releasePermit({ tool, token }: Pick<HeldPermit, 'tool' | 'token'>): Promise<void> {
    const { store, queue } = this.options;
    const release = { remove: true, also: [keys.counters.running({ tool }, -1)] } as const;
    const { applied } = await store.update(keys.permitKey(token), (permit) => (permit ? release : undefined));
    if (applied) await queue.requeueNextWaiting(tool);
  }

  /** Adds the end of a task's log to its summary. Nothing, if the task is completed and the log has no result. */
  private async withEnd(task: TaskRecord, memory?: ReplyMemory): Promise<Task | undefined> {
    const summary = this.summary(task);
    if (task.state !== 'completed' && task.error?.code !== 'tool_error') return summary;
    const [last] = (await this.logPage(task.id, task.cursor - 1, memory)).entries;
    if (task.error)
      return last?.type === 'state' && last.mcp ? { ...summary, error: failureIn(last) } : summary;
    return last?.type === 'state' && last.result
      ? { ...summary, result: this.result(last.result) }
      : undefined;
  }

  private put(record: TaskRecord, actions: readonly Action[]): Promise<TaskUpdate> {
    const plan = (earlier?: TaskRecord) =>
      earlier
        ? planChange(this.options, earlier, [{ type: 'replace', record }, ...actions], false)
        : planChange(this.options, record, actions, true);
    return this.commit(record.id, plan, 'absent');
  }

  private async commit(
    id: string,
    planFor: (task?: TaskRecord) => Plan | undefined | Promise<Plan | undefined>,
    lastSeen?: StoredTask | 'absent',
  ): Promise<TaskUpdate> {
    const { store, format, log } = this.options;
    let plan: Plan | undefined;
    const change = (task?: TaskRecord) =>
      andThen(planFor(task), (planned) => {
        plan = planned;
        return planned?.isNewFormat ? format.raise().then(() => planned.update) : planned?.update;
      });
    const updated = await store.update(keys.taskKey(id), change, lastSeen);
    const { applied, stored, refusedBy } = updated;
    if (refusedBy && refusedBy === plan?.counters.unfinished)
      throw this.overQuota('unfinished tasks', 'unfinishedTasks');
    if (refusedBy && refusedBy === plan?.counters.bytes)
      throw this.overQuota('bytes stored in tasks', 'storedBytes');
    if (applied && plan && stored)
      this.afterCommit(plan, stored, updated).catch(logFailure(log, `follow up on task ${id}`));
    return { applied, stored };
  }

  /** What cannot be part of the commit. If this process dies first, the sweeper or a worker makes up for it. */
  private async afterCommit(
    { before, isNew, followUp, counters }: Plan,
    after: StoredTask,
    { totals, isEnqueued }: Updated<TaskRecord>,
  ): Promise<void> {
    const { store, queue } = this.options;
    const task = after.value;
    if (counters.unfinished) queue.setBacklog(authenticatedId(task.caller), totals[0] ?? 0);
    if (isFinal(task.state)) this.observeEnd(task);

    // A worker that read the task before a signal came cannot claim it, so that takes a new job too.
    const isDue = isNew || before.state !== 'queued' || before.wakeups !== task.wakeups;
    if (task.state === 'queued' && isDue && !isEnqueued)
      await queue.enqueue(after, isNew && !isHidden(task) ? totals[0] : undefined);
    if (counters.running && (totals.at(-1) ?? 0) < (task.terms.concurrency ?? Infinity)) {
      await queue.requeueNextWaiting(task.tool);
    }
    for (const shell of task.followedVia ?? []) {
      await store.queue(keys.webhookQueue(shell)).enqueue(`${task.id}.${after.revision}`);
    }
    if (task.error && task.terms.nests) {
      const children = await store.range<TaskRecord>(keys.childrenIndex(task.id), {
        ...keys.OPEN_CHILDREN,
        limit: 10_000,
      });
      await Promise.all(
        children.map((child) => this.update(child.value.id, () => [{ type: 'cancel' }], child)),
      );
    }
    if (followUp) await this.options.followUps.finish(followUp.value);
  }

  private observeEnd(task: TaskRecord): void {
    const { observer } = this.options;
    if (task.undoOf) {
      const { caller, tool, undoOf } = task;
      if (!task.error)
        observer.observe({ event: 'action', outcome: 'undone', subject: caller, tool, taskId: undoOf });
      return;
    }
    observer.observe({
      event: 'task',
      outcome: task.error?.code ?? 'ok',
      caller: task.caller,
      shell: task.shell,
      tool: task.tool,
      requestId: task.requestId,
      taskId: task.id,
      durationMs: task.changedAt - task.createdAt,
    });
  }

  private overQuota(what: string, setting: 'unfinishedTasks' | 'storedBytes'): TercetError {
    const limit = `${this.options.limits[setting]} ${what} (limits.${setting})`;
    return new TercetError('quota_exceeded', `You are at the limit of ${limit}. Try again later.`);
  }
}
