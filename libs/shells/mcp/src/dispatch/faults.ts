import { needsStatus, rpcError, statusFor, toRpcError } from 'tercet/shell';
import { CODES, McpError } from '../protocol.js';
import { ACCEPTED, type Answer } from '../transport/line.js';
import type { Turn } from '../turn.js';

/** What a client is told of an error that a method threw. */
export function answerTo(thrown: unknown, turn: Turn): Answer {
  const answer = thrown instanceof McpError ? ownForm(thrown, turn) : usualForm(thrown, turn);
  return turn.canceled ? ACCEPTED : answer;
}

function ownForm({ code, message, data }: McpError, { id, modern }: Turn): Answer {
  const isBadRequest = modern && (code === CODES.headerMismatch || code === CODES.missingCapability);
  return { status: isBadRequest ? 400 : 200, body: rpcError(id, { code, message, data }) };
}

function usualForm(thrown: unknown, { id, gateway }: Turn): Answer {
  const error = gateway.disclose(thrown);
  return { ...(needsStatus(error) && statusFor(error)), body: rpcError(id, toRpcError(error)) };
}
