import { hasCode, isAnonymous, TercetError, type Page, type Task, type TaskState } from 'tercet/shell';
import type { A2aTask } from '../model.js';
import type { Scope } from '../scope.js';
import { taskOf } from '../writing/task.js';

export interface Listing {
  readonly contextId?: string;
  readonly status?: TaskState;
  readonly statusTimestampAfter?: number;
  readonly pageSize?: number;
  readonly pageToken?: string;
  readonly historyLength?: number;
  readonly includeArtifacts?: boolean;
}

/** The token of a last page that has only the founder. */
const FOUNDER_PAGE = 'founder';

export async function listTasks(scope: Scope, listing: Listing) {
  const { contextId, status, statusTimestampAfter: since, pageSize = 50, pageToken: cursor } = listing;
  const { tasks } = scope.gateway;
  const filter = { contextId, since, states: status && [status] };
  const [page, count, founder] = await Promise.all([
    cursor === FOUNDER_PAGE ? { tasks: [] } : tasks.list({ ...filter, cursor, limit: pageSize }),
    tasks.count(filter),
    founderOf(scope, listing),
  ]);
  const whole: Page<Task> = founder ? withFounder(page, founder, pageSize) : page;
  return {
    tasks: await describe(scope, whole.tasks, listing),
    nextPageToken: whole.cursor ?? '',
    pageSize,
    totalSize: count + (founder ? 1 : 0),
  };
}

/** A task from another protocol lends its id to its context, but is not in the context's index. */
async function founderOf({ gateway }: Scope, { contextId, status, statusTimestampAfter = 0 }: Listing) {
  if (contextId === undefined || isAnonymous(gateway.caller)) return undefined;
  try {
    const task = await gateway.tasks.get(contextId);
    const matches = task.state === (status ?? task.state) && task.changedAt >= statusTimestampAfter;
    return matches && task.contextId === undefined ? { ...task, result: undefined } : undefined;
  } catch (error) {
    if (hasCode(error, 'unknown_task')) return undefined;
    throw error;
  }
}

function withFounder(page: Page<Task>, founder: Task, pageSize: number): Page<Task> {
  if (page.cursor !== undefined) return page;
  if (page.tasks.length === pageSize) return { ...page, cursor: FOUNDER_PAGE };
  return { tasks: [...page.tasks, founder].sort((a, b) => b.changedAt - a.changedAt) };
}

/** Logs are read only if asked for, and one at a time, as each may be as large as a result. */
async function describe({ gateway, site }: Scope, summaries: readonly Task[], listing: Listing) {
  const { historyLength = 0, includeArtifacts } = listing;
  if (historyLength === 0 && !includeArtifacts) return summaries.map((task) => taskOf(task, []));

  const described: A2aTask[] = [];
  let size = 0;
  for (const summary of summaries) {
    if (size > site.limits.result) {
      const limit = `${site.limits.result} bytes (limits.result)`;
      throw new TercetError('too_large', `The page is past the limit of ${limit}. Lower pageSize.`);
    }
    const events = await gateway.tasks.history(summary);
    const last = events.at(-1);
    const task = taskOf(
      { ...summary, result: last?.type === 'state' ? last.result : undefined },
      events,
      historyLength,
    );
    task.artifacts = includeArtifacts ? (task.artifacts ?? []) : undefined;
    size += JSON.stringify(task).length;
    described.push(task);
  }
  return described;
}
