import { encodeJson } from '#core';
import { statusError, TransportError } from '../../errors.js';
import type { HttpRequest } from '../../http.js';
import {
  cookieOf,
  eventReader,
  isEventStream,
  parseMessage,
  type Receiver,
  type Transport,
} from './transport.js';

/*
 * HTTP+SSE: https://modelcontextprotocol.io/specification/2024-11-05/basic/transports#http-with-sse
 *
 * The SDK's transport reads through `EventSource`, which puts no limit on the size of an event.
 */

const ENDPOINT_TIMEOUT_MS = 15_000;

/** Opens the stream that carries all of the server's messages. Its first event names the URL to post to. */
export function openSse(
  url: URL,
  request: HttpRequest,
  maxBytes: number,
  receiver: Receiver,
): Promise<Transport> {
  const stop = new AbortController();
  let cookie: string | undefined;
  /** @param endpoints Where the server may take messages. The first that it has is kept. */
  const transportTo = (endpoints: URL[]): Transport => ({
    isRequestScoped: false,
    async send(message, { headers, timeout = Infinity } = {}) {
      for (const endpoint of endpoints) {
        const { status } = await request(endpoint, {
          method: 'POST',
          headers: { ...headers, ...(cookie && { cookie }), 'content-type': 'application/json' },
          body: encodeJson(message),
          signal: stop.signal,
          timeout,
        });
        if (status === 404 || status === 405) continue;
        if (status >= 300) throw statusError(status);
        if (endpoints.length > 1) endpoints = [endpoint];
        return;
      }
      throw statusError(404);
    },
    close() {
      stop.abort();
      return Promise.resolve();
    },
  });

  return new Promise((resolve, reject) => {
    const giveUp = (message: string) => stop.abort(new TransportError(message, false));
    const timer = setTimeout(giveUp, ENDPOINT_TIMEOUT_MS, 'The server did not say where to post to.').unref();
    const read = eventReader(maxBytes, ({ event, data }) => {
      if (event !== 'endpoint') {
        const message = parseMessage(data);
        if (message) receiver.receive(message);
        return;
      }
      clearTimeout(timer);
      const endpoint = URL.parse(data, url.href);
      if (endpoint) resolve(transportTo(endpointsFor(endpoint, url)));
      else giveUp('The server named no valid URL to post to.');
    });
    const end = (error: Error) => {
      clearTimeout(timer);
      reject(error);
      receiver.closed(error);
    };
    request(url, {
      headers: { accept: 'text/event-stream' },
      signal: stop.signal,
      timeout: Infinity,
      stream(head) {
        cookie = cookieOf(head);
        return isEventStream(head) ? read : undefined;
      },
    }).then((reply) => {
      if (isEventStream(reply)) end(new TransportError('The server closed the connection.', true));
      else
        end(new TransportError(`The server does not speak MCP at this URL (status ${reply.status}).`, false));
    }, end);
  });
}

/**
 * Servers often name an address inside their container. Credentials go with each post, so only the path is taken.
 * A proxy may have stripped a prefix that the server does not know of, so each prefix of the stream's path follows.
 */
function endpointsFor({ pathname, search }: URL, stream: URL): URL[] {
  const steps = stream.pathname.split('/').slice(0, -1);
  return steps.map((_step, at) =>
    Object.assign(new URL(stream), { pathname: steps.slice(0, at + 1).join('/') + pathname, search }),
  );
}
