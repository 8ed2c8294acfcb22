import {
  encodeJson,
  hasCode,
  isAnonymous,
  TercetError,
  type Page,
  type Task,
  type TaskState,
} from 'tercet/shell';
import { A2aError } from '../errors.js';
import type { A2aTask } from '../model.js';
import { isOpenDraft, renderDraft, renderTask } from '../render/task.js';
import type { RequestContext } from '../request-context.js';
import { findTask, ifKnown } from './find-task.js';

export async function getTask(context: RequestContext, id: string, historyLength?: number): Promise<A2aTask> {
  const task = await findTask(context, id);
  if (isOpenDraft(task)) return renderDraft(task, context.gateway.view);
  return renderTask(task, await context.gateway.tasks.history(task), historyLength);
}

export async function cancelTask(context: RequestContext, id: string): Promise<A2aTask> {
  const { tasks } = context.gateway;
  const task = await findTask(context, id);
  try {
    const canceled = await tasks.cancel(task.id);
    return renderTask(canceled, await tasks.history(canceled));
  } catch (error) {
    throw hasCode(error, 'wrong_state') ? new A2aError('TASK_NOT_CANCELABLE', error.message) : error;
  }
}

export interface ListParams {
  readonly contextId?: string;
  readonly status?: TaskState;
  readonly statusTimestampAfter?: number;
  readonly pageSize?: number;
  readonly pageToken?: string;
  readonly historyLength?: number;
  readonly includeArtifacts?: boolean;
}

/** The token of a last page that holds only the context's root task. */
const ROOT_TASK_PAGE = 'founder';

export async function listTasks(context: RequestContext, params: ListParams) {
  const { contextId, status, statusTimestampAfter: since, pageSize = 50, pageToken: cursor } = params;
  const { tasks } = context.gateway;
  const filter = { contextId, since, states: status && [status] };
  const [page, count, root] = await Promise.all([
    cursor === ROOT_TASK_PAGE ? { tasks: [] } : tasks.list({ ...filter, cursor, limit: pageSize }),
    tasks.count(filter),
    findRootTask(context, params),
  ]);
  const fullPage: Page<Task> = root ? withRootTask(page, root, pageSize) : page;
  return {
    tasks: await renderPage(context, fullPage.tasks, params),
    nextPageToken: fullPage.cursor ?? '',
    pageSize,
    totalSize: count + (root ? 1 : 0),
  };
}

/**
 * A task that another protocol started has no context, so its own id serves as the id of one. That root task is
 * not in the context's index, and has to be looked up separately.
 */
export async function findRootTask(
  { gateway }: RequestContext,
  { contextId, status, statusTimestampAfter = 0 }: ListParams,
) {
  if (contextId === undefined || isAnonymous(gateway.caller)) return undefined;
  const task = await ifKnown(gateway.tasks.summary(contextId));
  if (!task || task.contextId !== undefined) return undefined;
  return task.state === (status ?? task.state) && task.changedAt >= statusTimestampAfter ? task : undefined;
}

function withRootTask(page: Page<Task>, root: Task, pageSize: number): Page<Task> {
  if (page.cursor !== undefined) return page;
  if (page.tasks.length === pageSize) return { ...page, cursor: ROOT_TASK_PAGE };
  return { tasks: [...page.tasks, root].sort((a, b) => b.changedAt - a.changedAt) };
}

/** Logs are read only if asked for, and one at a time, as each may be as large as a result. */
async function renderPage({ gateway, site }: RequestContext, summaries: readonly Task[], params: ListParams) {
  const { historyLength = 0, includeArtifacts } = params;
  if (historyLength === 0 && !includeArtifacts) return summaries.map((task) => renderTask(task, []));

  const rendered: A2aTask[] = [];
  let size = 0;
  for (const summary of summaries) {
    if (size > site.limits.result) {
      const limit = `${site.limits.result} bytes (limits.result)`;
      throw new TercetError('too_large', `The page is past the limit of ${limit}. Lower pageSize.`);
    }
    const events = await gateway.tasks.history(summary);
    const last = events.at(-1);
    const task = renderTask(
      { ...summary, result: last?.type === 'state' ? last.result : undefined },
      events,
      historyLength,
    );
    task.artifacts = includeArtifacts ? (task.artifacts ?? []) : undefined;
    size += encodeJson(task).length;
    rendered.push(task);
  }
  return rendered;
}
