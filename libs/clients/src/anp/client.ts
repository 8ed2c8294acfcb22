import { z } from 'zod';
import { encodeJson, isFinal, isObject, TASK_STATES, TercetError, ToolError } from '#core';
import type { Json, JsonObject, JsonSchema } from '#core';
import type { Caps } from '#outbound';
import { BAD_REQUEST_STATUSES, gatewayFailure, malformedAnswer, MAX_MESSAGE_LENGTH } from '../errors.js';
import { RemoteError, statusError, TransportError } from '../errors.js';
import { fetchJson, type Fetch } from '../http.js';
import type { Answers, CallStatus, ProxyContext, RemoteTasks } from '../tasks/status.js';
import { taskIdOf, taskTools, type TaskClient } from '../tasks/task-tools.js';

export interface AnpClientOptions extends Caps {
  /** Wrap it in `signedFetch` to call as the gateway. */
  readonly fetch: Fetch;
}

export interface AnpRef {
  readonly taskId: string;
}

/** How long the agent holds each `task_get`, so that a result arrives at once and progress soon. */
const LONG_POLL_MS = 1000;
const TASK_TIMEOUT_MS = 10_000;
/** It stays as our task's progress after the decision, so it is in the past tense. */
const ASKED_FOR_APPROVAL = 'The agent has asked a person to approve the call.';

const taskReport = z.object({
  state: z.enum(TASK_STATES),
  progress: z
    .object({ done: z.number(), total: z.number().optional(), message: z.string().optional() })
    .optional(),
  questions: z
    .record(z.string(), z.object({ message: z.string(), schema: z.custom<JsonSchema>(isObject) }))
    .optional(),
  result: z.custom<Json>().optional(),
  error: z.object({ code: z.string(), message: z.string() }).optional(),
});

/** A client of an ANP agent's JSON-RPC endpoint. ANP has no tasks, so only those of a Tercet gateway can be followed. */
export class AnpClient implements RemoteTasks<AnpRef> {
  private lastId = 0;

  constructor(
    private readonly endpoint: string,
    private readonly options: AnpClientOptions,
  ) {}

  /**
   * Sends one request, once. From a Tercet gateway the result may be a task's handle.
   * @throws RemoteError if the agent answered with an error, or else TransportError.
   */
  async call(
    method: string,
    params: JsonObject | Json[],
    { signal, timeout = this.options.timeout }: { signal?: AbortSignal; timeout?: number } = {},
  ): Promise<Json> {
    const { fetch, maxBytes } = this.options;
    const { status, body } = await fetchJson(fetch, this.endpoint, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: encodeJson({ jsonrpc: '2.0', id: ++this.lastId, method, params }),
      signal,
      timeout,
      maxBytes,
    });

    const { result, error }: JsonObject = isObject(body) ? body : {};
    const isBadRequest = BAD_REQUEST_STATUSES.includes(status);
    if (error) {
      const { message: said, data }: JsonObject = isObject(error) ? error : { message: error };
      const whole = typeof said === 'string' ? said : 'The agent answered with an error.';
      const message = whole.slice(0, MAX_MESSAGE_LENGTH);
      if (status < 300 || status === 500 || isBadRequest)
        throw new RemoteError(message, { failure: gatewayFailure(whole, data) });
      throw statusError(status, message);
    }
    if (isBadRequest) throw new RemoteError(`The agent refused the request with status ${status}.`);
    if (status >= 300) throw statusError(status);
    if (result === undefined) throw malformedAnswer('a JSON-RPC response');
    return result;
  }

  /** Sends the request that starts a call. It takes no signal, since only its answer can say which task to cancel. */
  async start(method: string, params: JsonObject | Json[]): Promise<CallStatus<AnpRef>> {
    const value = await this.call(method, params);
    const taskId = taskIdOf(value);
    return taskId === undefined ? { state: 'done', value } : { state: 'working', ref: { taskId } };
  }

  get(ref: AnpRef, { signal }: ProxyContext): Promise<CallStatus<AnpRef>> {
    return statusOf(ref, this.tasks(signal).get(ref.taskId));
  }

  async respond(ref: AnpRef, answers: Answers | undefined, ctx: ProxyContext): Promise<CallStatus<AnpRef>> {
    if (!answers) throw new ToolError('The question was declined.');
    return statusOf(ref, this.tasks(ctx.signal).respond(ref.taskId, answers));
  }

  cancel({ taskId }: AnpRef): Promise<unknown> {
    return this.tasks().cancel(taskId);
  }

  private tasks(signal?: AbortSignal): TaskClient {
    return taskTools(
      (tool, input) => this.call(tool, input, { signal, timeout: TASK_TIMEOUT_MS }),
      LONG_POLL_MS,
    );
  }
}

async function statusOf(ref: AnpRef, request: Promise<unknown>): Promise<CallStatus<AnpRef>> {
  const answer = await request.catch((error: unknown) => {
    if (!(error instanceof RemoteError) || error.failure?.code !== 'unknown_task') throw error;
    throw new TercetError('outcome_unknown', 'The agent took the call as a task, and no longer has it.');
  });
  const { data } = taskReport.safeParse(answer);
  if (!data) throw new TransportError('The answer does not describe a task.', true);
  const { state, progress, questions, result, error } = data;
  if (state === 'completed') return { state: 'done', value: result };
  if (isFinal(state)) {
    const message = error?.message ?? `The agent's task was ${state}.`;
    throw error?.code === 'outcome_unknown' ? new TercetError(error.code, message) : new ToolError(message);
  }
  if (state === 'input_required' && questions) return { state: 'asking', ref, questions };
  // The long poll needs no pause of ours, except that it returns at once for a task that waits for an approver.
  return state === 'awaiting_approval'
    ? { state: 'working', ref, progress: { done: 0, message: ASKED_FOR_APPROVAL } }
    : { state: 'working', ref, progress, pollMs: 0 };
}
