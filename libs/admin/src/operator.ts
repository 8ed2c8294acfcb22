import { z } from 'zod';
import { bodyOf, json, paging, problem, queryOf, streamTask, type Method, type Reply } from 'tercet/shell';
import type { Policy } from '#config';
import {
  describeOnBehalfOf,
  decodeJson,
  encodeJson,
  TASK_STATES,
  tenantName,
  TercetError,
  ToolResult,
  type TenantScope,
} from '#core';
import type { Exchange, HostRoute, RouteGroup } from '#http';
import { cancelMatching, retryMatching, toolCalledBy } from '#tasks';
import type { BulkPage, Engine, LogEntry, Operator, OperatorTask, TaskDetails } from '#tasks';

const listQuery = z.strictObject({
  id: z
    .string()
    .toLowerCase()
    .regex(/^[\da-f]{8}[\da-f-]{0,28}$/, "expected a task's id, or at least its first 8 characters")
    .optional(),
  state: z
    .string()
    .transform((list) => list.split(','))
    .pipe(z.array(z.enum(TASK_STATES)))
    .optional(),
  tool: z.string().optional(),
  caller: z.string().optional(),
  tenant: tenantName.optional(),
  ...paging,
});

const showQuery = z.object({ after: z.coerce.number().int().min(0).optional() });
const retryBody = z.strictObject({ force: z.boolean().default(false) });
const cancelAllBody = listQuery.extend({ counted_at: z.iso.datetime().transform(Date.parse) });
const retryAllBody = cancelAllBody.extend(retryBody.shape);

/** The REST shell has some of the same paths, so this tells a client that it has the right listener. */
export const OPERATOR_API_HEADER = { 'tercet-api': 'operator' };

/** A route for operators. Its handler must show and touch nothing outside the scope that it is given. */
export function operatorRoute(
  policy: Pick<Policy, 'operatorScope'>,
  method: Method,
  path: string,
  handle: (request: Exchange, scope: TenantScope) => Reply | Promise<Reply>,
): HostRoute {
  return {
    method,
    path,
    handle(request) {
      const { caller } = request.origin;
      const scope = policy.operatorScope(caller);
      if (scope) return handle(request, scope);
      throw new TercetError(
        'forbidden',
        `${caller.id} is not an operator. Operators are named in admin.operators.`,
      );
    },
  };
}

/** The tasks in an operator's scope, on the admin listener. */
export function operatorRoutes(engine: Engine, policy: Pick<Policy, 'operatorScope'>): RouteGroup {
  const route = (
    method: Method,
    path: string,
    handle: (operator: Operator, id: string, request: Exchange) => Promise<Reply>,
  ) =>
    operatorRoute(policy, method, path, async (request, scope) => {
      const reply = await handle(engine.operator(request.origin, scope), request.params.id ?? '', request);
      return { ...reply, headers: { ...reply.headers, ...OPERATOR_API_HEADER } };
    });
  return {
    name: 'admin',
    refuse: problem,
    hasSearches: true,
    routes: [
      route('GET', '/api/tasks', async (operator, _id, request) => {
        const { state, ...filter } = queryOf(request, listQuery);
        const { tasks, cursor, counts, countedAt } = await operator.list({ ...filter, states: state });
        return json({
          tasks: tasks.map(present),
          next_cursor: cursor,
          counts,
          counted_at: isoTime(countedAt),
        });
      }),
      route('POST', '/api/tasks/cancel', async (operator, _id, request) => {
        const { state, counted_at, ...filter } = bodyOf(request, cancelAllBody);
        return presentBulk(await cancelMatching(operator, { ...filter, states: state, before: counted_at }));
      }),
      route('POST', '/api/tasks/retry', async (operator, _id, request) => {
        const { state, counted_at, force, ...filter } = bodyOf(request, retryAllBody);
        return presentBulk(
          await retryMatching(operator, { ...filter, states: state, before: counted_at }, force),
        );
      }),
      route('GET', '/api/tasks/:id', async (operator, id, request) => {
        const details = await operator.show(id, queryOf(request, showQuery).after);
        // Entry by entry, since a whole log would take many times its size if it were parsed at once.
        const entries = details.log
          .filter((entry) => entry.type !== 'expect' && (entry.type !== 'step' || !entry.started))
          .map((entry, index) =>
            Buffer.from((index > 0 ? ',' : '') + encodeJson(presentEntry(entry, details.task))),
          );
        return { body: [`${encodeJson(presentDetails(details)).slice(0, -1)},"log":[`, ...entries, ']}'] };
      }),
      route('GET', '/api/tasks/:id/events', async (operator, id, request) =>
        streamTask(request, await operator.get(id), operator),
      ),
      route('POST', '/api/tasks/:id/cancel', async (operator, id) =>
        json(present(await operator.cancel(id))),
      ),
      route('POST', '/api/tasks/:id/retry', async (operator, id, request) =>
        json(present(await operator.retry(id, bodyOf(request, retryBody)))),
      ),
    ],
  };
}

const isoTime = (at: number) => new Date(at).toISOString();

export type PresentedTask = ReturnType<typeof present>;

function present(task: OperatorTask) {
  const { tool, state, shell, progress, waiting, questions, error, failures, crashes } = task;
  return {
    task_id: task.id,
    ...{ tool, state, caller: task.caller.id, shell, progress, waiting, questions, error, failures, crashes },
    on_behalf_of: describeOnBehalfOf(task.caller),
    tenant: task.caller.tenant,
    approvers: task.approvers,
    exception: task.exception,
    request_id: task.requestId,
    created_at: isoTime(task.createdAt),
    changed_at: isoTime(task.changedAt),
    process: task.claim?.process,
    open_steps: task.openSteps,
    parent_id: task.parent?.id,
    version: task.version,
    undo_of: task.undoOf,
    retry_of: task.retryOf,
    retried_by: task.retriedBy,
  };
}

export type PresentedDetails = ReturnType<typeof presentDetails>;

function presentDetails({ task, retry, undo, children, files, lacksWorker, cursor }: TaskDetails) {
  return {
    ...present(task),
    lacks_worker: lacksWorker,
    retry,
    undo: undo && present(undo),
    children: children.tasks.map(present),
    child_count: children.total,
    files: files.map(({ mediaType, ...file }) => ({ ...file, media_type: mediaType })),
    cursor,
  };
}

const presentBulk = ({ results, cursor }: BulkPage) => json({ results, next_cursor: cursor });

/** The log keeps values encoded, exactly as they came. */
function presentEntry(entry: LogEntry, { retryOf, undoOf, createdAt }: OperatorTask): object {
  // A retry or an undo starts with copies of another task's entries, which keep their times.
  const inherited = ((retryOf ?? undoOf) !== undefined && entry.at < createdAt) || undefined;
  const common = { type: entry.type, at: isoTime(entry.at), inherited };
  if (entry.type === 'call') return { ...entry, ...common, input: decodeJson(entry.input) };
  // What guards put on a request may be anything, such as a secret that they fetched.
  if (entry.type === 'guards') return common;
  if (entry.type === 'signal') return { ...common, name: entry.name, value: decodeJson(entry.json) };
  if (entry.type === 'step') {
    const { name, thrown: error, undoable } = entry;
    return { ...common, name, called: toolCalledBy(name), error, undoable, result: plainResult(entry) };
  }
  return {
    ...entry,
    ...common,
    input: entry.type === 'state' && entry.input ? decodeJson(entry.input) : undefined,
    result: entry.type === 'state' && entry.result ? plainResult(entry.result) : undefined,
  };
}

function plainResult({ json: encoded, parts }: Partial<Pick<ToolResult, 'json' | 'parts'>>): unknown {
  return decodeJson(new ToolResult(encoded, parts).plainJson);
}
