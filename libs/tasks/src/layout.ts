import { isFinal, type Add, type TaskState } from '#core';
import type { TaskRecord } from './record.js';

/* Where tasks lie in the store: part of the stored format. */

export const taskKey = (id: string) => `task/${id}`;
export const taskChannel = (id: string) => `task/${id}`;
export const processChannel = (process: string) => `process/${process}`;
export const waitingIndex = (tool: string) => `waiting/${tool}`;
export const childrenIndex = (parentId: string) => `children/${parentId}`;
export const followQueue = (shell: string) => `follow-${shell}`;
export const RUN_QUEUE = 'tasks';
export const ABANDONED_QUEUE = 'abandoned';

export interface Scope {
  readonly caller?: string;
  readonly contextId?: string;
}

/** The tasks in one state, by the time they entered it: everyone's, one caller's, or those of a caller's contexts. */
export function stateIndex(state: TaskState, { caller, contextId }: Scope = {}): string {
  if (caller === undefined) return `state/${state}`;
  return `${contextId === undefined ? 'caller' : 'context'}/${state}/${caller}`;
}

/** What the positions of one context start with. Most contexts have one task, too few for an index of their own. */
export function contextPrefix({ contextId }: Scope): string {
  if (contextId === undefined) return '';
  return `${contextId.replace(/[^\w-]/g, (unit) => `%${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)}/`;
}

/** Sorts before every position of that millisecond, and after those of the one before. */
export function timePosition(time: number): string {
  return String(Math.max(0, Math.floor(time))).padStart(13, '0');
}

export function indexesOf(task: TaskRecord): Record<string, string> {
  const { id, state, contextId, parent } = task;
  const caller = task.caller.id;
  const position = `${timePosition(task.changedAt)}.${id}`;
  // Without a prototype V8 keeps it as a dictionary, and makes no hidden class for each caller.
  const indexes = Object.create(null) as Record<string, string>;
  indexes[stateIndex(state)] = position;
  if (!parent) indexes[stateIndex(state, { caller })] = position;
  if (contextId !== undefined)
    indexes[stateIndex(state, { caller, contextId })] = contextPrefix({ contextId }) + position;
  if (parent && !isFinal(state)) indexes[childrenIndex(parent.id)] = id;
  if (state === 'queued' && task.terms.concurrency) {
    indexes[waitingIndex(task.tool)] =
      `${task.priority}.${timePosition(task.notBefore ?? task.changedAt)}.${id}`;
  }
  return indexes;
}

export const counters = {
  unfinished: ({ caller }: TaskRecord, amount: number, max?: number): Add => ({
    add: `unfinished/${caller.id}`,
    amount,
    max,
  }),
  bytes: ({ caller }: TaskRecord, amount: number, max?: number): Add => ({
    add: `bytes/${caller.id}`,
    amount,
    max,
  }),
  running: ({ tool }: TaskRecord, amount: number, max?: number): Add => ({
    add: `running/${tool}`,
    amount,
    max,
  }),
};
