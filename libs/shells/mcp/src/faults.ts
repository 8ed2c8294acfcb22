import { needsStatus, statusFor, toRpcError, type Reply, type RpcErrorObject } from 'tercet/shell';
import { CODES, McpError } from './protocol.js';
import type { Turn } from './turn.js';

export interface Fault extends Pick<Reply, 'status' | 'headers'> {
  readonly error: RpcErrorObject;
}

/** What a client is told of an error that a method threw. */
export function faultOf(thrown: unknown, turn: Turn): Fault {
  if (thrown instanceof McpError) {
    const { code, message, data } = thrown;
    const isBadRequest = turn.modern && (code === CODES.headerMismatch || code === CODES.missingCapability);
    return { status: isBadRequest ? 400 : undefined, error: { code, message, data } };
  }
  const error = turn.gateway.disclose(thrown);
  return { ...(needsStatus(error) && statusFor(error)), error: toRpcError(error) };
}
