import { isObject, TercetError } from '#core';
import type { ErrorCode, Failure, Issue, Json, JsonObject, Limits } from '#core';
import type { Gateway } from './gateway.js';
import { statusFor, type Reply } from './http.js';

/* JSON-RPC 2.0: https://www.jsonrpc.org/specification */

export type RpcId = string | number | null;

export interface RpcRequest {
  /** Absent in a notification. */
  readonly id?: RpcId;
  readonly method: string;
  readonly params?: JsonObject | Json[];
}

export const RPC = {
  parseError: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internalError: -32603,
  /** The one server error that neither MCP nor A2A has given a meaning. `data.code` says more. */
  serverError: -32000,
} as const;

export const RPC_CODES: Readonly<Record<ErrorCode, number>> = {
  malformed_json: RPC.parseError,
  invalid_request: RPC.invalidRequest,
  invalid_input: RPC.invalidParams,
  unauthenticated: RPC.serverError,
  forbidden: RPC.serverError,
  not_found: RPC.methodNotFound,
  unknown_tool: RPC.invalidParams,
  unknown_task: RPC.invalidParams,
  key_conflict: RPC.invalidParams,
  wrong_state: RPC.serverError,
  too_large: RPC.invalidRequest,
  rate_limited: RPC.serverError,
  quota_exceeded: RPC.serverError,
  unsupported: RPC.serverError,
  unavailable: RPC.serverError,
  tool_error: RPC.serverError,
  timeout: RPC.serverError,
  outcome_unknown: RPC.serverError,
  crashed: RPC.serverError,
  tool_unavailable: RPC.serverError,
  expired: RPC.serverError,
  canceled: RPC.serverError,
  rejected: RPC.serverError,
  internal: RPC.internalError,
};

export interface RpcErrorObject {
  readonly code: number;
  readonly message: string;
  readonly data?: unknown;
}

/** The usual form of one of our errors. A protocol with a code of its own for it passes that. */
export function toRpcError(
  error: Failure & { issues?: readonly Issue[] },
  code = RPC_CODES[error.code],
): RpcErrorObject {
  return { code, message: error.message, data: { code: error.code, issues: error.issues } };
}

/** @param resultJson Already encoded, so that a large or cached result is not encoded twice. */
export function rpcResult(id: RpcId, resultJson: string): string {
  return `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${resultJson}}`;
}

export function rpcError(id: RpcId, error: RpcErrorObject): string {
  return JSON.stringify({ jsonrpc: '2.0', id, error });
}

/** The reply to a request that was turned away as a whole: JSON-RPC's form, under the HTTP status that says why. */
export function rpcRefusal(error: TercetError, id: RpcId = null, form = toRpcError(error)): Reply {
  return { ...statusFor(error), body: rpcError(id, form) };
}

/** The reply to a request that failed. It is a 200, unless the error is one that proxies and clients act on by status. */
export function rpcFailure(
  error: TercetError,
  id: RpcId,
  form = toRpcError(error),
): Reply & { body: string } {
  const needsStatus = error.code === 'rate_limited' || error.code === 'unavailable';
  return { ...(needsStatus && statusFor(error)), body: rpcError(id, form) };
}

/** The id to answer a message under, however malformed the rest of it is. */
export function rpcIdOf(message: unknown): RpcId {
  const id = isObject(message) ? message.id : null;
  return typeof id === 'string' || typeof id === 'number' ? id : null;
}

/** @throws TercetError `invalid_request` */
export function asRpcRequest(message: Json): RpcRequest {
  const fault = faultIn(message);
  if (fault) throw new TercetError('invalid_request', `This is not a JSON-RPC 2.0 request: ${fault}.`);
  return message as unknown as RpcRequest;
}

function faultIn(message: Json): string | undefined {
  if (!isObject(message)) return 'expected an object';
  const { jsonrpc, id, method, params } = message;
  if (jsonrpc !== '2.0') return '"jsonrpc" must be "2.0"';
  if (typeof method !== 'string') return '"method" must be a string';
  if (id !== undefined && id !== rpcIdOf(message)) return '"id" must be a string or a number';
  if (params === null || (params !== undefined && typeof params !== 'object'))
    return '"params" must be an object';
  return undefined;
}

/** @throws TercetError `invalid_request` if a batch is empty, or `too_large`. */
export function checkBatch(batch: readonly unknown[], limits: Pick<Limits, 'batch'>): void {
  if (batch.length === 0) throw new TercetError('invalid_request', 'A batch must have at least one request.');
  if (batch.length <= limits.batch) return;
  throw new TercetError(
    'too_large',
    `The batch is past the limit of ${limits.batch} requests (limits.batch).`,
  );
}

export interface RpcService {
  readonly limits: Pick<Limits, 'batch'>;
  /** Resolves to the encoded result. */
  answer(request: RpcRequest, gateway: Gateway): Promise<string>;
  toError(error: TercetError): RpcErrorObject;
}

/** Answers a request, a notification or a batch of them. */
export async function serveRpc(body: Json, gateway: Gateway, service: RpcService): Promise<Reply> {
  if (!Array.isArray(body)) return answerOne(body, gateway, service);
  checkBatch(body, service.limits);
  const replies = await Promise.all(
    body.map((message, index) => answerOne(message, gateway.inBatch(index), service)),
  );
  const bodies = replies.flatMap(({ body: answer }) => (typeof answer === 'string' ? answer : []));
  return bodies.length > 0 ? { body: `[${bodies.join()}]` } : { status: 204 };
}

async function answerOne(message: Json, gateway: Gateway, service: RpcService): Promise<Reply> {
  let request: RpcRequest | undefined;
  try {
    request = asRpcRequest(message);
    const result = await service.answer(request, gateway);
    return request.id === undefined ? { status: 204 } : { body: rpcResult(request.id, result) };
  } catch (thrown) {
    const error = gateway.disclose(thrown);
    const reply = rpcFailure(error, rpcIdOf(message), service.toError(error));
    return request && request.id === undefined ? { status: 204, ...reply, body: undefined } : reply;
  }
}
