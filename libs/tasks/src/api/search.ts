import { authenticatedId, isInScope, type Store, type TenantScope } from '#core';
import type { TaskRecord } from '../model/record.js';
import { countByState, countTasks, listTasks, tasksStartingWith } from '../store/listing.js';
import type { Page, TaskFilter, TaskStats } from '../store/listing.js';

export interface OperatorFilter extends TaskFilter {
  /** A whole id, or enough of its start that only a few tasks have it. */
  readonly id?: string;
  readonly tenant?: string;
  /** An id within `tenant`, or else within the operator's scope. If that is all, it is of a caller without a tenant. */
  readonly caller?: string;
}

export interface SearchResult<T = TaskRecord> extends Page<T> {
  /** How many tasks in each state match the rest of the filter. */
  readonly counts: TaskStats['states'];
}

/** The tasks in an operator's scope that match a filter. Each filter has an index, so none reads other tasks. */
export async function searchTasks(
  store: Pick<Store, 'range' | 'count'>,
  operatorScope: TenantScope,
  { id, tenant, caller: callerId, ...filter }: OperatorFilter,
): Promise<SearchResult> {
  if (tenant !== undefined && !isInScope(operatorScope, { tenant }))
    return { tasks: [], counts: await countByState(() => 0) };
  const scope = tenant === undefined ? operatorScope : { tenant };
  const caller =
    callerId === undefined ? undefined : authenticatedId({ id: callerId, ...(scope !== 'all' && scope) });
  const { tool, states, before = Infinity } = filter;

  if (id !== undefined) {
    const found = (await tasksStartingWith(store, id)).filter(
      (task) =>
        isInScope(scope, task.caller) &&
        (tool === undefined || task.tool === tool) &&
        (caller === undefined || authenticatedId(task.caller) === caller),
    );
    return {
      tasks: found
        .filter(({ state, changedAt }) => changedAt < before && (states?.includes(state) ?? true))
        .slice(0, filter.limit),
      counts: await countByState((state) => found.filter((task) => task.state === state).length),
    };
  }

  const owner = { scope, caller, withOnBehalf: true };
  const [page, counts] = await Promise.all([
    listTasks(store, owner, filter),
    countByState((state) => countTasks(store, owner, { tool, states: [state] })),
  ]);
  return { ...page, counts };
}
