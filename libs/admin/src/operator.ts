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
import type { Engine, LogEntry, Operator, TaskRecord } from '#tasks';

const listQuery = z.strictObject({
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
        const { tasks, cursor } = await operator.list({ ...filter, states: state });
        return json({ tasks: tasks.map(present), next_cursor: cursor });
      }),
      route('GET', '/api/tasks/:id', async (operator, id) => {
        const { task, undo, log } = await operator.show(id);
        const retry = await operator.retryAdvice(task);
        // Entry by entry, since a whole log would take many times its size if it were parsed at once.
        const entries = log
          .filter((entry) => entry.type !== 'expect' && (entry.type !== 'step' || !entry.started))
          .map((entry, index) => Buffer.from((index > 0 ? ',' : '') + encodeJson(presentEntry(entry))));
        return {
          body: [
            `${encodeJson({ ...present(task), retry, undo: undo && present(undo) }).slice(0, -1)},"log":[`,
            ...entries,
            ']}',
          ],
        };
      }),
      route('GET', '/api/tasks/:id/events', async (operator, id, request) =>
        streamTask(request, await operator.get(id), operator),
      ),
      route('POST', '/api/tasks/:id/cancel', async (operator, id) =>
        json(present(await operator.cancel(id))),
      ),
      route('POST', '/api/tasks/:id/retry', async (operator, id, request) => {
        const options = bodyOf(request, z.strictObject({ force: z.boolean().default(false) }));
        return json(present(await operator.retry(id, options)));
      }),
    ],
  };
}

const isoTime = (at: number) => new Date(at).toISOString();

export type PresentedTask = ReturnType<typeof present>;

function present(task: TaskRecord) {
  const { tool, state, shell, progress, waiting, questions, error, failures, crashes } = task;
  return {
    task_id: task.id,
    ...{ tool, state, caller: task.caller.id, shell, progress, waiting, questions, error, failures, crashes },
    on_behalf_of: describeOnBehalfOf(task.caller),
    tenant: task.caller.tenant,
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

/** The log keeps values encoded, exactly as they came. */
function presentEntry(entry: LogEntry): object {
  const at = isoTime(entry.at);
  if (entry.type === 'call') return { ...entry, at, input: decodeJson(entry.input) };
  // What guards put on a request may be anything, such as a secret that they fetched.
  if (entry.type === 'guards') return { type: 'guards', at };
  if (entry.type === 'signal') return { type: 'signal', at, name: entry.name, value: decodeJson(entry.json) };
  if (entry.type === 'step')
    return { type: 'step', at, name: entry.name, error: entry.thrown, result: plainResult(entry) };
  return {
    ...entry,
    at,
    input: entry.type === 'state' && entry.input ? decodeJson(entry.input) : undefined,
    result: entry.type === 'state' && entry.result ? plainResult(entry.result) : undefined,
  };
}

function plainResult({ json: encoded, parts }: Partial<Pick<ToolResult, 'json' | 'parts'>>): unknown {
  return decodeJson(new ToolResult(encoded, parts).plainJson);
}
