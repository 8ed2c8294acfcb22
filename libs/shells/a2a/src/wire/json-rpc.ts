import { asRpcRequest, rpcError, rpcFailure, rpcIdOf, rpcRefusal, rpcResult } from 'tercet/shell';
import { didYouMean, hasCode, quote, sseEvent, TercetError } from 'tercet/shell';
import type { Reply, Route, RpcId, ShellRequest } from 'tercet/shell';
import { legacyRpcErrorOf, rpcErrorOf } from '../errors.js';
import { scopeOf, type Agent, type Scope } from '../scope.js';
import { bodyOf } from './body.js';
import { framesOf } from './events.js';
import { Streamed, type Method } from './method.js';
import { METHODS_0_1 } from './v0.1.js';
import { METHODS_0_3 } from './v0.3.js';
import { METHODS_1_0 } from './v1.0.js';
import { unsupportedVersion, versionOf } from './version.js';

/* https://a2a-protocol.org/latest/specification/#9-json-rpc-protocol-binding */

/** 0.1 and 0.3 send no version and share some names. The id tells them apart: ours, or one that the client chose. */
function either(current: Method, first: Method): Method {
  return async (scope, params) => {
    try {
      return await current(scope, params);
    } catch (error) {
      if (!hasCode(error, 'unknown_task')) throw error;
      return first(scope, params).catch((other: unknown) => {
        throw hasCode(other, 'unknown_task') ? error : other;
      });
    }
  };
}

const LEGACY = new Map<string, Method>(Object.entries(METHODS_0_3));
for (const [name, first] of Object.entries(METHODS_0_1)) {
  const current = LEGACY.get(name);
  LEGACY.set(name, current ? either(current, first) : first);
}

const CURRENT = new Map<string, Method>(Object.entries(METHODS_1_0));

function methodFor(name: string, version = '0.3'): Method {
  if (version !== '1.0' && version !== '0.3') throw unsupportedVersion(version, '1.0 or 0.3');
  const [own, other, otherVersion] = version === '1.0' ? [CURRENT, LEGACY, '0.3'] : [LEGACY, CURRENT, '1.0'];
  const method = own.get(name);
  if (method) return method;
  const hint = other.has(name)
    ? ` Send it with the header "A2A-Version: ${otherVersion}".`
    : didYouMean(name, own.keys());
  throw new TercetError('not_found', `A2A ${version} has no method ${quote(name)}.${hint}`);
}

function errorFor(version: string | undefined, error: TercetError) {
  return version === undefined || version === '0.3' ? legacyRpcErrorOf(error) : rpcErrorOf(error);
}

async function serve(scope: Scope): Promise<Reply> {
  const { request, gateway } = scope;
  const version = versionOf(request);
  let id: RpcId = null;
  let name: string | undefined;
  const failure = (error: TercetError) => rpcError(id, errorFor(version, error));
  try {
    const body = bodyOf(request);
    id = rpcIdOf(body);
    const { method, params } = asRpcRequest(body);
    name = method;
    const answer = await methodFor(method, version)(scope, params);
    if (!(answer instanceof Streamed)) return { body: rpcResult(id, JSON.stringify(answer)) };
    return { stream: framesOf(answer, gateway, { result: (json) => rpcResult(id, json), error: failure }) };
  } catch (thrown) {
    const error = gateway.disclose(thrown);
    const form = errorFor(version, error);
    if (error.code === 'unauthenticated') return rpcRefusal(error, id, form);
    const reply = rpcFailure(error, id, form);
    if (reply.status || (name !== 'tasks/resubscribe' && name !== 'message/stream')) return reply;
    // The 0.3 client reads the answer to these as a stream, or not at all.
    return {
      headers: { 'content-type': 'text/event-stream' },
      body: sseEvent(reply.body, { event: 'error' }),
    };
  }
}

export function jsonRpcRoutes(agent: Agent): Route[] {
  const handle = (request: ShellRequest) => serve(scopeOf(agent, request));
  return ['/a2a', '/a2a/skills/:skill'].map((path) => ({ method: 'POST', path, handle }));
}

export function jsonRpcRefusal(error: TercetError, { headers }: Pick<ShellRequest, 'headers'>): Reply {
  return rpcRefusal(error, null, errorFor(versionOf({ headers }), error));
}
