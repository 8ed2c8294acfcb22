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
  contextPrefix,
  onBehalfIndex,
  stateIndex,
  STUCK_UNDOS_INDEX,
  SUSPENDED_INDEX,
  timePosition,
  type TaskOwner,
} from '../model/keys.js';
import type { TaskRecord } from '../model/record.js';

export interface TaskFilter {
  readonly states?: readonly TaskState[];
  readonly tool?: string;
  /** Only tasks that entered their state at or after this time. */
  readonly since?: number;
  /** From the page before. */
  readonly cursor?: string;
  /** The default is 50. */
  readonly limit?: number;
}

/** A page may be short, or even empty, and still have a cursor: a filter looks at only so many tasks at a time. */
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

/** How many tasks a listing covers, before its `tool` filter. */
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

export async function readStats(
  store: Pick<Store, 'range' | 'count'>,
  now: number,
  scope?: TenantScope,
): Promise<TaskStats> {
  const counted = TASK_STATES.map(
    async (state) => [state, await countTasks(store, { scope }, { states: [state] })] as const,
  );
  const [counts, [oldest]] = await Promise.all([
    Promise.all(counted),
    store.range<TaskRecord>(stateIndex('queued', { scope }), { limit: 1 }),
  ]);
  return {
    states: Object.fromEntries(counts) as Record<TaskState, number>,
    oldestQueuedMs: oldest ? Math.max(0, now - oldest.value.changedAt) : 0,
  };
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

function indexesFor(owner: TaskOwner, { states = TASK_STATES }: TaskFilter): string[] {
  const { caller, withOnBehalf } = owner;
  const indexes = [...new Set(states)].flatMap((state) => [
    stateIndex(state, owner),
    ...(withOnBehalf && caller !== undefined ? [onBehalfIndex(state, caller)] : []),
  ]);
  return indexes.includes(stateIndex('running')) ? [...indexes, SUSPENDED_INDEX] : indexes;
}

function boundsOf(owner: TaskOwner, { since }: TaskFilter, before?: string): Bounds {
  const prefix = contextPrefix(owner);
  const after = since === undefined ? undefined : timePosition(since);
  return prefix
    ? { above: prefix + (after ?? ''), below: prefix + (before ?? '~') }
    : { above: after, below: before };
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
