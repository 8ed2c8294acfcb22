import { isObject, rpcError, rpcIdOf } from 'tercet/shell';
import type { Reply, Route, RpcId, ShellRequest } from 'tercet/shell';
import type { Dispatcher } from '../dispatch/dispatcher.js';
import { followSession } from '../methods/session.js';
import { CODES, MODERN, versionIn } from '../protocol.js';
import type { Service } from '../service.js';
import { SessionIds } from '../sessions/sessions.js';
import { accepted } from './accept.js';
import { HttpLine } from './http-line.js';

const path = '/mcp';
const JSON_TYPE = /^application\/json\s*(?:;|$)/i;

function refusal(status: number, message: string, id: RpcId = null): Reply {
  return { status, body: rpcError(id, { code: CODES.serverError, message }) };
}

const NOT_ALLOWED = { ...refusal(405, 'Send MCP requests with POST.'), headers: { allow: 'POST' } };
const UNKNOWN_SESSION = 'The session id is not valid for this caller. Send "initialize" again, without one.';

/** Streamable HTTP: https://modelcontextprotocol.io/specification/2026-07-28/basic/transports */
export function httpRoutes(service: Service, dispatcher: Dispatcher): Route[] {
  const sessionIds = new SessionIds(service.site.secrets);

  /** The session id that a request carries. The stateless revision has none, and ignores one. */
  function sessionIdOf({ headers }: ShellRequest): string | undefined {
    const isStateless = (versionIn(headers) ?? '') >= MODERN;
    return isStateless ? undefined : (headers['mcp-session-id'] as string | undefined);
  }

  function post(request: ShellRequest): Reply | Promise<Reply> {
    const { headers, gateway } = request;
    // A web page can post other types to any site without a preflight.
    if (!JSON_TYPE.test(headers['content-type'] ?? ''))
      return refusal(415, 'Send Content-Type: application/json.');
    const accepts = accepted(headers.accept);
    if (!accepts.json && !accepts.events)
      return refusal(406, 'Accept application/json or text/event-stream.');

    const body = request.json();
    const sealed = isObject(body) && body.method === 'initialize' ? undefined : sessionIdOf(request);
    const session = sealed ? sessionIds.open(sealed, gateway.caller) : undefined;
    if (sealed && !session) return refusal(404, UNKNOWN_SESSION, rpcIdOf(body));

    const line = new HttpLine(request, accepts, sessionIds, session);
    return line.carry(() => dispatcher.serve(body, line));
  }

  /** A 2025 session's stream of change notifications. */
  function get(request: ShellRequest): Reply | Promise<Reply> {
    const sealed = sessionIdOf(request);
    if (!sealed) return NOT_ALLOWED;
    const session = sessionIds.open(sealed, request.gateway.caller);
    if (!session) return refusal(404, UNKNOWN_SESSION);
    const accepts = accepted(request.headers.accept);
    if (!accepts.events) return refusal(406, 'Accept text/event-stream.');

    const line = new HttpLine(request, accepts, sessionIds, session);
    return line.carry(async () => {
      line.hold();
      await followSession(service, session, line);
      return {};
    });
  }

  return [
    { method: 'POST', path, handle: post },
    { method: 'GET', path, handle: get },
    // There is no session to end, which 405 is the way to say.
    { method: 'DELETE', path, handle: () => NOT_ALLOWED },
  ];
}
