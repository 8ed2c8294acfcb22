import { authenticatedId, EncodedJson, isFinal, isStoredFile, TercetError, ToolResult } from '#core';
import type {
  Add,
  Change,
  Limits,
  Log,
  LogPage,
  Observer,
  Origin,
  Part,
  ReplyMemory,
  Store,
  Stored,
  Task,
  TaskEvent,
  Update,
} from '#core';
import { andThen } from '../and-then.js';
import type { Clock } from '../clock.js';
import * as keys from '../model/keys.js';
import { isInDoubt, LOST_WRITES } from '../model/loss.js';
import { transition, type Action } from '../model/machine.js';
import type { LogEntry, StoredResult } from '../model/log.js';
import { amend, isHidden, needsNewFormat, type TaskRecord } from '../model/record.js';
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
import type { FollowUps } from './follow-ups.js';
import type { StoreFormat } from './format.js';
import { logFailure } from './outage.js';
import type { TaskQueue } from './queue.js';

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

export interface TaskRepositoryOptions {
  readonly store: Store;
  readonly queue: TaskQueue;
  readonly format: StoreFormat;
  readonly followUps: FollowUps;
  readonly clock: Clock;
  readonly limits: Pick<Limits, 'unfinishedTasks' | 'storedBytes'>;
  /** The wait before a task's first retry. */
  readonly backoff: number;
  /** `tasks.maxWait` */
  readonly maxWaitMs: number;
  /** Makes a new link to a stored file. */
  readonly linkTo?: (fileId: string) => string;
  readonly observer: Observer;
  readonly log: Log;
  /** More to commit along with a change to a task. */
  readonly notificationsFor?: (before: TaskRecord, after: TaskRecord, entries: LogEntry[]) => Change[];
}

/** A place under a tool's `concurrency` that a handler still takes up, though its claim has ended. */
export interface HeldPermit {
  readonly tool: string;
  readonly process: string;
  readonly token: string;
}

/** New tasks are refused past this share of `limits.storedBytes`, which leaves room for accepted ones to finish. */
const SHARE_FOR_NEW_WORK = 0.75;
/** A change of state that is no larger is never refused, so that every task can end. */
const MAX_STATE_CHANGE_BYTES = 2048;

/** One transition of a task, ready to commit. */
interface Plan {
  readonly before: TaskRecord;
  readonly isNew: boolean;
  readonly isNewFormat: boolean;
  readonly followUp: ReturnType<FollowUps['noteFor']>;
  readonly counters: Record<'unfinished' | 'bytes' | 'running', Add | undefined>;
  readonly update: Update<TaskRecord>;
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
    const summary = this.summary(task);
    if (task.state !== 'completed' && task.error?.code !== 'tool_error') return summary;
    const [last] = (await this.logPage(task.id, task.cursor - 1, memory)).entries;
    if (task.error)
      return last?.type === 'state' && last.mcp ? { ...summary, error: failureIn(last) } : summary;
    if (last?.type !== 'state' || !last.result) throw unknownTask(task.id);
    return { ...summary, result: this.result(last.result) };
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
      task && andThen(decide(task), (actions) => actions && this.plan(task, actions, false));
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

  private put(record: TaskRecord, actions: readonly Action[]): Promise<TaskUpdate> {
    const plan = (earlier?: TaskRecord) =>
      earlier
        ? this.plan(earlier, [{ type: 'replace', record }, ...actions], false)
        : this.plan(record, actions, true);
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
    const { applied, stored, totals, refusedBy } = await store.update(keys.taskKey(id), change, lastSeen);
    if (refusedBy && refusedBy === plan?.counters.unfinished)
      throw this.overQuota('unfinished tasks', 'unfinishedTasks');
    if (refusedBy && refusedBy === plan?.counters.bytes)
      throw this.overQuota('bytes stored in tasks', 'storedBytes');
    if (applied && plan && stored)
      this.afterCommit(plan, stored, totals).catch(logFailure(log, `follow up on task ${id}`));
    return { applied, stored };
  }

  /** Runs the state machine, and works out all that the commit must change. Gives nothing if it refuses an action. */
  private plan(before: TaskRecord, actions: readonly Action[], isNew: boolean): Plan | undefined {
    const timing = { now: this.options.clock.now(), backoff: this.options.backoff };
    const entries: LogEntry[] = [];
    let task = before;
    for (const action of actions) {
      const next = transition(task, action, timing);
      if (!next) return undefined;
      for (const entry of next.entries) entries.push({ at: timing.now, ...entry });
      task = next.record;
    }
    // Such a task may still end in its own way, but never go on.
    if (!isNew && !isFinal(task.state) && isInDoubt(before, this.options.store.losses.lastAt))
      return this.plan(before, [LOST_WRITES], false);
    const output = entries.findIndex(({ type }) => type === 'output');
    const firstOutput = task.firstOutput ?? (output < 0 ? undefined : before.cursor + output + 1);
    const append = entries.map((entry) => new EncodedJson(entry));
    const size = append.reduce((sum, { text }) => sum + Buffer.byteLength(text), 0);
    task = amend(task, { cursor: task.cursor + entries.length, firstOutput, bytes: task.bytes + size });

    const endedClaim = task.claim ? undefined : before.claim;
    const keepsPermit = endedClaim !== undefined && holdsPermit(before) && leavesHandlerRunning(actions);
    const counters = this.countersFor(before, task, isNew, entries, keepsPermit);
    // In this order: `afterCommit` reads the first total and the last.
    const also: Change[] = [counters.unfinished, counters.bytes, counters.running].filter(
      (counter) => counter !== undefined,
    );
    if (!isNew) also.push({ publish: keys.taskChannel(task.id), message: '' });
    also.push(...(this.options.notificationsFor?.(before, task, entries) ?? []));
    const followUp = this.options.followUps.noteFor(before, task, timing.now);
    if (followUp) also.push(followUp);
    if (keepsPermit) {
      const { process, token } = endedClaim;
      const permit: HeldPermit = { tool: task.tool, process, token };
      also.push({
        put: keys.permitKey(token),
        revision: 0,
        value: permit,
        indexes: { [keys.PERMITS_INDEX]: token },
      });
    }
    // Whoever ends a run's claim from outside tells its process, which aborts the handler's signal.
    if (endedClaim && actions[0]?.type !== 'append') {
      also.push({ publish: keys.processChannel(endedClaim.process), message: endedClaim.token });
    }
    const update = {
      value: task,
      append,
      indexes: keys.indexesOf(task),
      also,
      isNewWork: isNew && !task.parent,
      isFinished: isFinal(task.state) || undefined,
    };
    return { before, isNew, isNewFormat: needsNewFormat(task, entries), followUp, counters, update };
  }

  private countersFor(
    before: TaskRecord,
    after: TaskRecord,
    isNew: boolean,
    entries: readonly LogEntry[],
    keepsPermit: boolean,
  ): Plan['counters'] {
    const { unfinishedTasks, storedBytes } = this.options.limits;
    const opened = Number(isNew) - Number(isFinal(after.state));
    const permits = keepsPermit ? 0 : Number(holdsPermit(after)) - Number(holdsPermit(before));
    const size = after.bytes - before.bytes;
    // A called task or an undo is part of work that was accepted already, and must not fail it halfway.
    const isNewWork = isNew && !isHidden(after);
    const isChangeOfState =
      size - exceptionBytes(entries) <= MAX_STATE_CHANGE_BYTES &&
      entries.every(({ type }) => type === 'state' || type === 'decision');
    const maxBytes = isNewWork
      ? Math.floor(storedBytes * SHARE_FOR_NEW_WORK)
      : isChangeOfState || after.undoOf
        ? undefined
        : storedBytes;
    const { unfinished, bytes, running } = keys.counters;
    return {
      unfinished: opened ? unfinished(after, opened, isNewWork ? unfinishedTasks : undefined) : undefined,
      bytes: bytes(after, size, maxBytes),
      running: permits
        ? running(after, permits, permits > 0 ? after.terms.concurrency : undefined)
        : undefined,
    };
  }

  /** What cannot be part of the commit. If this process dies first, the sweeper or a worker makes up for it. */
  private async afterCommit(
    { before, isNew, followUp, counters }: Plan,
    after: StoredTask,
    totals: readonly number[],
  ): Promise<void> {
    const { store, queue } = this.options;
    const task = after.value;
    if (counters.unfinished) queue.setBacklog(authenticatedId(task.caller), totals[0] ?? 0);
    if (isFinal(task.state)) this.observeEnd(task);

    // A worker that read the task before a signal came cannot claim it, so that takes a new job too.
    if (task.state === 'queued' && (isNew || before.state !== 'queued' || before.wakeups !== task.wakeups))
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

/** An exception is short, and must not cost a caller who is at their quota the real ending of a task. */
function exceptionBytes(entries: readonly LogEntry[]): number {
  const last = entries.at(-1);
  return last?.type === 'state' && last.exception ? Buffer.byteLength(JSON.stringify(last.exception)) : 0;
}

function holdsPermit({ claim, terms }: TaskRecord): boolean {
  return claim !== undefined && terms.concurrency !== undefined;
}

/** A handler cannot be stopped, only asked to. A run's own write says whether it has; from outside, assume not. */
function leavesHandlerRunning([first]: readonly Action[]): boolean {
  if (first?.type === 'append') return first.lingers === true;
  return first?.type === 'cancel' || (first?.type === 'interrupt' && first.cause === 'timeout');
}
