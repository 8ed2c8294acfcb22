import { rpcError, rpcFailure } from 'tercet/shell';
import { CODES, McpError } from '../protocol.js';
import { ACCEPTED, type Answer } from '../transport/line.js';
import type { Turn } from '../turn.js';

/** What a client is told of an error that a method threw. */
export function answerTo(thrown: unknown, turn: Turn): Answer {
  const answer =
    thrown instanceof McpError ? ownForm(thrown, turn) : rpcFailure(turn.gateway.disclose(thrown), turn.id);
  return turn.canceled ? ACCEPTED : answer;
}

function ownForm({ code, message, data }: McpError, { id, modern }: Turn): Answer {
  const isBadRequest = modern && (code === CODES.headerMismatch || code === CODES.missingCapability);
  return { status: isBadRequest ? 400 : 200, body: rpcError(id, { code, message, data }) };
}
