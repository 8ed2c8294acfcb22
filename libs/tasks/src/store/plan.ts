import { EncodedJson, isFinal, type Add, type Change, type Limits, type Store, type Update } from '#core';
import type { Clock } from '../clock.js';
import * as keys from '../model/keys.js';
import type { LogEntry } from '../model/log.js';
import { isInDoubt, LOST_WRITES } from '../model/loss.js';
import { transition, type Action } from '../model/machine.js';
import { amend, isHidden, needsNewFormat, type TaskRecord } from '../model/record.js';
import type { FollowUps } from './follow-ups.js';
import type { TaskQueue } from './queue.js';

export interface PlanOptions {
  readonly store: Store;
  readonly queue: TaskQueue;
  readonly followUps: FollowUps;
  readonly clock: Clock;
  readonly limits: Pick<Limits, 'unfinishedTasks' | 'storedBytes'>;
  /** The wait before a task's first retry. */
  readonly backoff: number;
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
export interface Plan {
  readonly before: TaskRecord;
  readonly isNew: boolean;
  readonly isNewFormat: boolean;
  readonly followUp: ReturnType<FollowUps['noteFor']>;
  readonly counters: Record<'unfinished' | 'bytes' | 'running', Add | undefined>;
  readonly update: Update<TaskRecord>;
}

/** Runs the state machine, and works out all that the commit must change. Gives nothing if it refuses an action. */
export function planChange(
  options: PlanOptions,
  before: TaskRecord,
  actions: readonly Action[],
  isNew: boolean,
): Plan | undefined {
  const timing = { now: options.clock.now(), backoff: options.backoff };
  const entries: LogEntry[] = [];
  let task = before;
  for (const action of actions) {
    const next = transition(task, action, timing);
    if (!next) return undefined;
    for (const entry of next.entries) entries.push({ at: timing.now, ...entry });
    task = next.record;
  }
  // Such a task may still end in its own way, but never go on.
  if (!isNew && !isFinal(task.state) && isInDoubt(before, options.store.losses.lastAt))
    return planChange(options, before, [LOST_WRITES], false);
  const output = entries.findIndex(({ type }) => type === 'output');
  const firstOutput = task.firstOutput ?? (output < 0 ? undefined : before.cursor + output + 1);
  const append = entries.map((entry) => new EncodedJson(entry));
  const size = append.reduce((sum, { text }) => sum + Buffer.byteLength(text), 0);
  task = amend(task, { cursor: task.cursor + entries.length, firstOutput, bytes: task.bytes + size });

  const endedClaim = task.claim ? undefined : before.claim;
  const keepsPermit = endedClaim !== undefined && holdsPermit(before) && leavesHandlerRunning(actions);
  const counters = countersFor(options.limits, before, task, isNew, entries, keepsPermit);
  // In this order: the job and `afterCommit` go by the first total, and `afterCommit` also by the last.
  const also: Change[] = [counters.unfinished, counters.bytes, counters.running].filter(
    (counter) => counter !== undefined,
  );
  if (!isNew) also.push({ publish: keys.taskChannel(task.id), message: '' });
  also.push(...(options.notificationsFor?.(before, task, entries) ?? []));
  const followUp = options.followUps.noteFor(before, task, timing.now);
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
    job: isNew && task.state === 'queued' && !task.notBefore ? options.queue.firstJob(task) : undefined,
  };
  return { before, isNew, isNewFormat: needsNewFormat(task, entries), followUp, counters, update };
}

function countersFor(
  { unfinishedTasks, storedBytes }: PlanOptions['limits'],
  before: TaskRecord,
  after: TaskRecord,
  isNew: boolean,
  entries: readonly LogEntry[],
  keepsPermit: boolean,
): Plan['counters'] {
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
    running: permits ? running(after, permits, permits > 0 ? after.terms.concurrency : undefined) : undefined,
  };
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
