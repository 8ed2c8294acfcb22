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
  const transportTo = (endpoint: URL): Transport => ({
    isRequestScoped: false,
    async send(message, { headers, timeout = Infinity } = {}) {
      const { status } = await request(endpoint, {
        method: 'POST',
        headers: { ...headers, ...(cookie && { cookie }), 'content-type': 'application/json' },
        body: encodeJson(message),
        signal: stop.signal,
        timeout,
      });
      if (status >= 300) throw statusError(status);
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
      // Servers often name an address inside their container. Credentials go with each post, so only the path is taken.
      if (endpoint)
        resolve(
          transportTo(Object.assign(new URL(url), { pathname: endpoint.pathname, search: endpoint.search })),
        );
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
