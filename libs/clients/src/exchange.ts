import { isObject, TercetError, type ErrorCode, type Issue, type Json } from '#core';
import type { Target } from './client.js';

export interface Sending {
  /** Makes it a POST. */
  readonly body?: unknown;
  readonly headers?: Readonly<Record<string, string>>;
}

/** A refusal in any of the forms that the shells use: problem details, JSON-RPC, or a google.rpc.Status. */
interface Refusal {
  readonly code?: ErrorCode | number;
  readonly message?: string;
  readonly detail?: string;
  readonly issues?: Issue[];
  readonly data?: { code?: ErrorCode; issues?: Issue[] } | Detail[];
  readonly details?: Detail[];
}

interface Detail {
  readonly reason?: string;
}

/** A2A has its own names for these. */
const A2A_REASONS = new Map<string, ErrorCode>([
  ['TASK_NOT_FOUND', 'unknown_task'],
  ['TASK_NOT_CANCELABLE', 'wrong_state'],
  ['UNSUPPORTED_OPERATION', 'unsupported'],
]);

/** @throws TercetError if the gateway refuses the request. */
export async function send<Answer>(
  target: Target,
  path: string,
  { body, headers }: Sending = {},
): Promise<Answer> {
  const response = await fetch(target.url + path, {
    method: body === undefined ? 'GET' : 'POST',
    headers: {
      accept: 'application/json',
      'content-type': 'application/json',
      ...target.headers,
      ...headers,
    },
    body: JSON.stringify(body),
    // A redirect would take a key in X-API-Key along to wherever it leads.
    redirect: 'error',
  });
  const text = await response.text();
  if (!response.headers.get('content-type')?.includes('json')) {
    throw new TercetError('unavailable', `${response.url} answered ${response.status}, and not with JSON.`);
  }
  const answer = JSON.parse(text) as Json;
  if (response.ok) return answer as Answer;
  throw errorOf((isObject(answer) && isObject(answer.error) ? answer.error : answer) as Refusal);
}

export async function sendRpc<Result>(
  target: Target,
  path: string,
  request: { method: string; params: object },
  headers?: Sending['headers'],
): Promise<Result> {
  const body = { jsonrpc: '2.0', id: 1, ...request };
  const { result, error } = await send<{ result: Result; error?: Refusal }>(target, path, { body, headers });
  if (error) throw errorOf(error);
  return result;
}

function errorOf(refusal: Refusal): TercetError {
  const data = refusal.data ?? refusal.details ?? refusal;
  const message = refusal.detail ?? refusal.message ?? 'The request was refused.';
  if (!Array.isArray(data)) {
    return new TercetError(typeof data.code === 'string' ? data.code : 'internal', message, {
      issues: data.issues,
    });
  }
  const reason = data[0]?.reason ?? 'INTERNAL';
  return new TercetError(A2A_REASONS.get(reason) ?? (reason.toLowerCase() as ErrorCode), message);
}
