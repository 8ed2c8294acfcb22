import { hash } from 'node:crypto';
import {
  authenticatedId,
  decodeJson,
  encodeJson,
  isFinal,
  isObject,
  qualifiedId,
  storedBytesOf,
  type Add,
  type Bounds,
  type TaskState,
  type TenantScope,
} from '#core';
import { isHidden, isPartitioned, isSuspended, needsOperator, type TaskRecord } from './record.js';

/* The ids, keys, indexes, counters and queues of tasks. All of them are part of the stored format. */

export const taskKey = (id: string) => `task/${id}`;
export const taskChannel = (id: string) => `task/${id}`;
export const processChannel = (process: string) => `process/${process}`;
export const waitingIndex = (tool: string) => `waiting/${tool}`;
/** The tasks that one has called. Those that have not ended come first, within `OPEN_CHILDREN`. */
export const childrenIndex = (parentId: string) => `children/${parentId}`;
export const OPEN_CHILDREN = { below: '~' };
/** Every task, by its id. */
export const IDS_INDEX = `keys/${taskKey('')}`;
export const encryptedIndex = (secretId: string) => `encrypted/${secretId}`;
export const webhookQueue = (shell: string) => `follow-${shell}`;
export const permitKey = (token: string) => `permit/${token}`;
export const PERMITS_INDEX = 'permits';
export const DRAFTS_INDEX = 'drafts';
/** Stands in for the index of all `running` tasks, which the sweeper reads every second. */
export const SUSPENDED_INDEX = 'suspended';
/** Suspended tasks, by their `wakeAt`. */
export const TIMERS_INDEX = 'timers';
export const STUCK_UNDOS_INDEX = 'stuck-undos';
export const followUpKey = (id: string, cursor: number) => `follow-up/${id}.${cursor}`;
export const FOLLOW_UPS_INDEX = 'follow-ups';
export const RUN_QUEUE = 'tasks';
/** Where release 0.1.0 put the ids of tasks whose `onAbandon` is due. */
export const ABANDONED_QUEUE = 'abandoned';

/** A job's id is its task's, a dot, and whatever tells it from that task's other jobs. */
export const taskIdOfJob = (job: string) => job.split('.', 1).join();

/** Whose tasks an index lists. */
export interface TaskOwner {
  readonly scope?: TenantScope;
  /** A `qualifiedId`. */
  readonly caller?: string;
  /** Also the tasks that this caller, as another gateway, made on behalf of others. */
  readonly withOnBehalf?: boolean;
  readonly contextId?: string;
}

/** The tasks in one state, by the time they entered it: everyone's, a tenant's, a caller's, or those of their contexts. */
export function stateIndex(state: TaskState, { scope = 'all', caller, contextId }: TaskOwner = {}): string {
  if (caller === undefined)
    return scope === 'all' ? `state/${state}` : `tenant/${state}/${scope.tenant ?? ''}`;
  return `${contextId === undefined ? 'caller' : 'context'}/${state}/${caller}`;
}

/** The tasks that a gateway made on behalf of any of its callers. */
export const onBehalfIndex = (state: TaskState, gateway: string) => `on-behalf/${state}/${gateway}`;

/** The part of an index of `stateIndex` that is one tool's. No tool's name has a space. */
export const toolIndex = (index: string, tool: string) => `tool/${tool} ${index}`;

/** The positions that start with this text, which must not be empty. */
export function startingWith(start: string): Bounds {
  const before = start.slice(0, -1) + String.fromCharCode(start.charCodeAt(start.length - 1) - 1);
  return { above: `${before}~`, below: `${start}~` };
}

/** What the positions of one context start with. Most contexts have one task, too few for an index of their own. */
export function contextPrefix({ contextId }: TaskOwner): string {
  if (contextId === undefined) return '';
  return `${contextId.replace(/[^\w-]/g, (unit) => `%${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)}/`;
}

/** Sorts before every position of that millisecond, and after those of the one before. */
export function timePosition(time: number): string {
  return String(Math.max(0, Math.floor(time))).padStart(13, '0');
}

export const mainIndexOf = (task: TaskRecord) =>
  isSuspended(task) ? SUSPENDED_INDEX : stateIndex(task.state);

export function indexesOf(task: TaskRecord): Record<string, string> {
  const { id, state, contextId, parent } = task;
  const caller = qualifiedId(task.caller);
  const position = `${timePosition(task.changedAt)}.${id}`;
  // Without a prototype V8 keeps it as a dictionary, and makes no hidden class for each caller.
  const indexes = Object.create(null) as Record<string, string>;
  const listIn = (index: string) => (indexes[index] = indexes[toolIndex(index, task.tool)] = position);
  indexes[IDS_INDEX] = id;
  listIn(mainIndexOf(task));
  if (task.wakeAt !== undefined) indexes[TIMERS_INDEX] = `${timePosition(task.wakeAt)}.${id}`;
  if (isPartitioned(task)) listIn(stateIndex(state, { scope: { tenant: task.caller.tenant } }));
  for (const secretId of task.encryptedWith ?? []) indexes[encryptedIndex(secretId)] = id;
  if (task.continuedAs) return indexes;
  if (task.draft && !isFinal(state)) indexes[DRAFTS_INDEX] = position;
  if (needsOperator(task)) indexes[STUCK_UNDOS_INDEX] = position;
  if (!isHidden(task)) listIn(stateIndex(state, { caller }));
  if (task.caller.onBehalfOf && !isHidden(task)) listIn(onBehalfIndex(state, authenticatedId(task.caller)));
  if (contextId !== undefined)
    indexes[stateIndex(state, { caller, contextId })] = contextPrefix({ contextId }) + position;
  if (parent) indexes[childrenIndex(parent.id)] = isFinal(state) ? OPEN_CHILDREN.below + position : id;
  if (state === 'queued' && task.terms.concurrency) {
    indexes[waitingIndex(task.tool)] =
      `${task.priority}.${timePosition(task.notBefore ?? task.changedAt)}.${id}`;
  }
  return indexes;
}

export const counters = {
  unfinished: ({ caller }: TaskRecord, amount: number, max?: number): Add => ({
    add: `unfinished/${authenticatedId(caller)}`,
    amount,
    max,
  }),
  bytes: ({ caller }: TaskRecord, amount: number, max?: number): Add => storedBytesOf(caller, amount, max),
  running: ({ tool }: Pick<TaskRecord, 'tool'>, amount: number, max?: number): Add => ({
    add: `running/${tool}`,
    amount,
    max,
  }),
};

const TASK_ID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

export function isTaskId(text: string): boolean {
  return TASK_ID.test(text);
}

/**
 * The id of the one task that some facts may have, such as a caller and their idempotency key.
 * If two replicas create it at once, one commit wins and the other finds its task.
 * The salt keeps it unguessable, and as half of the digest is dropped, length extension does not apply.
 */
export function deriveId(salt: string, ...facts: string[]): string {
  const hex = hash('sha256', JSON.stringify([salt, ...facts]));
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20, 32)}`;
}

/** A digest of a call that does not depend on the order of its input's keys. */
export function fingerprintOf(tool: string, inputJson: string): string {
  const ordered = encodeJson(withSortedKeys(decodeJson(inputJson)));
  return hash('sha256', `${tool} ${ordered}`, 'base64url').slice(0, 22);
}

function withSortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (!isObject(value)) return value;
  const fields = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(fields.map(([key, field]) => [key, withSortedKeys(field)]));
}
