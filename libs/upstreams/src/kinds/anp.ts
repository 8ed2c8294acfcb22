import {
  AnpClient,
  readDescription,
  signedFetch,
  withHeaders,
  type AnpRef,
  type Fetch,
  type RemoteTasks,
} from '#clients';
import type { Caller, Json, JsonObject } from '#core';
import type { Adapter, AdapterContext, UpstreamTool } from '../adapter.js';
import { onOrigin, READ_TIMEOUT_MS } from './agent-endpoint.js';

export function open({ http, settings, identity, maxBytes }: AdapterContext, url: string): Adapter {
  const { baseUrl = url, headers = {} } = settings;
  const unsigned: Fetch = (address, options) =>
    http.fetch(new URL(address instanceof Request ? address.url : address), { ...options, maxBytes });
  // An agent that gave us a key may not know our DID, and would refuse a signature that it cannot check.
  const hasKey = 'authorization' in headers || 'x-api-key' in headers;
  const fetch = identity && !hasKey ? signedFetch(unsigned, identity, { orAnonymously: true }) : unsigned;
  const clientOf = (endpoint: string, caller: Caller, timeout?: number) => {
    const own = http.for(caller);
    // Added around the signed fetch, whose access token all callers share.
    const onBehalf = withHeaders(fetch, () => own.onBehalfOf());
    return new AnpClient(onOrigin(endpoint, baseUrl).href, { fetch: onBehalf, timeout });
  };

  return {
    async list() {
      const { methods } = await readDescription(url, {
        fetch: (address, options) => fetch(onOrigin(address, url), options),
        timeout: READ_TIMEOUT_MS,
      });
      return methods.map(({ name, description, endpoint, input, positions }): UpstreamTool => ({
        kind: 'tool',
        name,
        description,
        input,
        start: (params, { caller }, { timeout }) =>
          clientOf(endpoint, caller, timeout).start(name, positions ? inOrder(params, positions) : params),
        tasks: (): RemoteTasks<AnpRef> => ({
          get: (ref, ctx) => clientOf(endpoint, ctx.caller).get(ref, ctx),
          respond: (ref, answers, ctx) => clientOf(endpoint, ctx.caller).respond(ref, answers, ctx),
          cancel: (ref, { caller }) => clientOf(endpoint, caller).cancel(ref),
        }),
      }));
    },
  };
}

function inOrder(params: JsonObject, names: readonly string[]): Json[] {
  const given = names.slice(0, names.findLastIndex((name) => Object.hasOwn(params, name)) + 1);
  return given.map((name) => (Object.hasOwn(params, name) ? params[name] : null) ?? null);
}
