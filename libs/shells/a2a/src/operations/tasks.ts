import { TercetError, type Task, type TaskState } from 'tercet/shell';
import { A2aError, hasCode } from '../errors.js';
import type { A2aTask } from '../model.js';
import type { Scope } from '../scope.js';
import { taskOf } from '../writing/task.js';
import { locate, placeholderTask, save } from './placeholders.js';

export async function getTask(scope: Scope, id: string, historyLength?: number): Promise<A2aTask> {
  const { task, placeholder } = await locate(scope, id);
  if (!task) return placeholderTask(scope, placeholder);
  return taskOf(task, await scope.gateway.tasks.history(task), historyLength);
}

export async function cancelTask(scope: Scope, id: string): Promise<A2aTask> {
  const { tasks } = scope.gateway;
  const { task, placeholder } = await locate(scope, id);
  if (!task) {
    const left = await save(scope, { ...placeholder, canceled: true, changedAt: Date.now() });
    return left.became ? cancelTask(scope, left.became) : placeholderTask(scope, left);
  }
  try {
    const canceled = await tasks.cancel(task.id);
    return taskOf(canceled, await tasks.history(canceled));
  } catch (error) {
    throw hasCode(error, 'wrong_state') ? new A2aError('TASK_NOT_CANCELABLE', error.message) : error;
  }
}

export interface Listing {
  readonly contextId?: string;
  readonly status?: TaskState;
  readonly statusTimestampAfter?: number;
  readonly pageSize?: number;
  readonly pageToken?: string;
  readonly historyLength?: number;
  readonly includeArtifacts?: boolean;
}

export async function listTasks(scope: Scope, listing: Listing) {
  const { contextId, status, statusTimestampAfter: since, pageSize = 50, pageToken: cursor } = listing;
  const { tasks } = scope.gateway;
  const filter = { contextId, since, states: status && [status] };
  const [page, totalSize] = await Promise.all([
    tasks.list({ ...filter, cursor, limit: pageSize }),
    tasks.count(filter),
  ]);
  const listed = await describe(scope, page.tasks, listing);
  return { tasks: listed, nextPageToken: page.cursor ?? '', pageSize, totalSize };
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
