import {
  TASK_STATES,
  TercetError,
  type Bounds,
  type Listed,
  type Store,
  type TaskState,
  type TenantScope,
} from '#core';
import {
  childrenIndex,
  contextPrefix,
  IDS_INDEX,
  startingWith,
  onBehalfIndex,
  stateIndex,
  STUCK_UNDOS_INDEX,
  SUSPENDED_INDEX,
  timePosition,
  toolIndex,
  type TaskOwner,
} from '../model/keys.js';
import type { TaskRecord } from '../model/record.js';

export interface TaskFilter {
  readonly states?: readonly TaskState[];
  readonly tool?: string;
  /** Only tasks that entered their state at or after this time. */
  readonly since?: number;
  /** Only tasks that entered their state before this time. */
  readonly before?: number;
  /** From the page before. */
  readonly cursor?: string;
  /** The default is 50. */
  readonly limit?: number;
}

/** Where a filter has no index, a page may be short, or even empty, and still have a cursor. */
export interface Page<T> {
  readonly tasks: T[];
  readonly cursor?: string;
}

export interface TaskStats {
  readonly states: Record<TaskState, number>;
  /** How long the oldest queued task has waited. */
  readonly oldestQueuedMs: number;
}

const POSITION = /^\d{13}\.[0-9a-f-]{36}$/;
const MAX_EXAMINED = 2000;
const SCAN_PAGE_SIZE = 500;

/** Tasks by their last change of state, newest first: a merge of each state's index. */
export async function listTasks(
  store: Pick<Store, 'range' | 'count'>,
  owner: TaskOwner,
  filter: TaskFilter,
  keep: (task: TaskRecord) => boolean = () => true,
  /** Told of each task that is added, and says whether that one ends the page. */
  endsPage: (task: TaskRecord) => boolean = () => false,
): Promise<Page<TaskRecord>> {
  const { tool, limit = 50 } = filter;
  const prefix = contextPrefix(owner);
  let below = filter.cursor ? decode(filter.cursor) : undefined;
  const tasks: TaskRecord[] = [];
  let isFull = false;

  for (let examined = 0, batch = limit + 1; examined < MAX_EXAMINED; examined += batch, batch = 200) {
    const ranges = indexesFor(owner, filter).map((index) =>
      store.range<TaskRecord>(index, { ...boundsOf(owner, filter, below), descending: true, limit: batch }),
    );
    const found = (await Promise.all(ranges)).flat().sort(newestFirst).slice(0, batch);
    for (const { value, position } of found) {
      const matches = (tool === undefined || value.tool === tool) && keep(value);
      if (matches && isFull) return { tasks, cursor: encode(below) };
      // The indexes are read one by one, so a task that moved meanwhile can be in two.
      if (matches && !tasks.some(({ id }) => id === value.id))
        isFull = tasks.push(value) === limit || endsPage(value);
      below = position.slice(prefix.length);
    }
    if (found.length < batch) return { tasks };
  }
  return { tasks, cursor: encode(below) };
}

/** The few tasks whose ids start with this text, newest first. */
export async function tasksStartingWith(store: Pick<Store, 'range'>, start: string): Promise<TaskRecord[]> {
  const found = await store.range<TaskRecord>(IDS_INDEX, { ...startingWith(start), limit: 100 });
  return found.map(({ value }) => value).sort((a, b) => b.changedAt - a.changedAt);
}

/** How many tasks a listing covers. That of one context is counted without its `tool` filter. */
export async function countTasks(
  store: Pick<Store, 'range' | 'count'>,
  owner: TaskOwner,
  filter: TaskFilter,
): Promise<number> {
  const counts = await Promise.all(
    indexesFor(owner, filter).map((index) => store.count(index, boundsOf(owner, filter))),
  );
  return counts.reduce((sum, count) => sum + count, 0);
}

export async function countByState(
  count: (state: TaskState) => number | Promise<number>,
): Promise<TaskStats['states']> {
  const counts = await Promise.all(TASK_STATES.map(async (state) => [state, await count(state)] as const));
  return Object.fromEntries(counts) as TaskStats['states'];
}

export async function readStats(store: Pick<Store, 'range' | 'count'>, now: number): Promise<TaskStats> {
  const [states, [oldest]] = await Promise.all([
    countByState((state) => countTasks(store, {}, { states: [state] })),
    store.range<TaskRecord>(stateIndex('queued'), { limit: 1 }),
  ]);
  return {
    states,
    oldestQueuedMs: oldest ? Math.max(0, now - oldest.value.changedAt) : 0,
  };
}

/** The first of the tasks that one has called, with those that have not ended ahead of the others. */
export async function listChildren(store: Pick<Store, 'range' | 'count'>, id: string, limit: number) {
  const index = childrenIndex(id);
  const [found, total] = await Promise.all([store.range<TaskRecord>(index, { limit }), store.count(index)]);
  return { tasks: found.map(({ value }) => value), total };
}

/** How many undos wait for an operator. */
export function countStuckUndos(store: Pick<Store, 'count'>): Promise<number> {
  return store.count(STUCK_UNDOS_INDEX);
}

/** Every task in a scope, a page at a time. One that changes its state meanwhile may be missed, or come twice. */
export async function* scanTasks(
  store: Pick<Store, 'range'>,
  { scope, since = 0 }: { scope?: TenantScope; since?: number } = {},
): AsyncGenerator<Listed<TaskRecord>[]> {
  for (const index of indexesFor({ scope }, {})) {
    for (let above: string | undefined = timePosition(since); above;) {
      const page: Listed<TaskRecord>[] = await store.range(index, { above, limit: SCAN_PAGE_SIZE });
      yield page;
      above = page[SCAN_PAGE_SIZE - 1]?.position;
    }
  }
}

function indexesFor(owner: TaskOwner, { states = TASK_STATES, tool }: TaskFilter): string[] {
  const { caller, withOnBehalf } = owner;
  const indexes = [...new Set(states)].flatMap((state) => [
    stateIndex(state, owner),
    ...(withOnBehalf && caller !== undefined ? [onBehalfIndex(state, caller)] : []),
  ]);
  if (indexes.includes(stateIndex('running'))) indexes.push(SUSPENDED_INDEX);
  const hasToolIndexes = owner.contextId === undefined;
  return tool !== undefined && hasToolIndexes ? indexes.map((index) => toolIndex(index, tool)) : indexes;
}

function boundsOf(owner: TaskOwner, { since, before }: TaskFilter, cursor?: string): Bounds {
  const prefix = contextPrefix(owner);
  const after = since === undefined ? undefined : timePosition(since);
  const [below] = [cursor ?? [], before === undefined ? [] : timePosition(before)].flat().sort();
  return prefix ? { above: prefix + (after ?? ''), below: prefix + (below ?? '~') } : { above: after, below };
}

function newestFirst(a: Listed<unknown>, b: Listed<unknown>): number {
  return a.position < b.position ? 1 : -1;
}

function encode(position = ''): string {
  return Buffer.from(position).toString('base64url');
}

function decode(cursor: string): string {
  const position = Buffer.from(cursor, 'base64url').toString();
  if (POSITION.test(position)) return position;
  throw new TercetError(
    'invalid_input',
    'That cursor is not one that a listing gave. Start again without it.',
  );
}
