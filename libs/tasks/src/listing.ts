import { TASK_STATES, TercetError, type Bounds, type Listed, type Store, type TaskState } from '#core';
import { contextPrefix, stateIndex, timePosition, type Scope } from './layout.js';
import type { TaskRecord } from './record.js';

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

const POSITION = /^\d{13}\.[0-9a-f-]{36}$/;
const MOST_EXAMINED = 2000;

/** Tasks by their last change of state, newest first: a merge of each state's index. */
export async function listTasks(
  store: Store,
  scope: Scope,
  filter: TaskFilter,
  keep: (task: TaskRecord) => boolean = () => true,
): Promise<Page<TaskRecord>> {
  const { tool, limit = 50 } = filter;
  const prefix = contextPrefix(scope);
  let below = filter.cursor ? decode(filter.cursor) : undefined;
  const tasks: TaskRecord[] = [];

  for (let examined = 0, batch = limit + 1; examined < MOST_EXAMINED; examined += batch, batch = 200) {
    const ranges = indexesFor(scope, filter).map((index) =>
      store.range<TaskRecord>(index, { ...boundsOf(scope, filter, below), descending: true, limit: batch }),
    );
    const found = (await Promise.all(ranges)).flat().sort(newestFirst).slice(0, batch);
    for (const { value, position } of found) {
      const matches = (tool === undefined || value.tool === tool) && keep(value);
      if (matches && tasks.length === limit) return { tasks, cursor: encode(below) };
      // The indexes are read one by one, so a task that moved meanwhile can be in two.
      if (matches && !tasks.some(({ id }) => id === value.id)) tasks.push(value);
      below = position.slice(prefix.length);
    }
    if (found.length < batch) return { tasks };
  }
  return { tasks, cursor: encode(below) };
}

/** How many tasks a listing covers, before its `tool` filter. */
export async function countTasks(store: Store, scope: Scope, filter: TaskFilter): Promise<number> {
  const counts = await Promise.all(
    indexesFor(scope, filter).map((index) => store.count(index, boundsOf(scope, filter))),
  );
  return counts.reduce((sum, count) => sum + count, 0);
}

function indexesFor(scope: Scope, { states = TASK_STATES }: TaskFilter): string[] {
  return [...new Set(states)].map((state) => stateIndex(state, scope));
}

function boundsOf(scope: Scope, { since }: TaskFilter, before?: string): Bounds {
  const prefix = contextPrefix(scope);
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
