import type { Dispatcher, RequestInit as UndiciInit } from 'undici';
import { Watch, type Caps } from './caps.js';
import { OutboundError, toOutboundError } from './error.js';

export type FetchOptions = RequestInit & Caps;

/** Tells the watch when a request is about to be written, which `fetch` itself does not reveal. */
function reportingTo(watch: Watch): Dispatcher.DispatcherComposeInterceptor {
  return (dispatch) => (options, handler) =>
    dispatch(options, {
      onRequestStart(controller, context) {
        handler.onRequestStart?.(controller, context);
        watch.sent ||= !controller.aborted;
      },
      onResponseStart: handler.onResponseStart?.bind(handler),
      onResponseData: handler.onResponseData?.bind(handler),
      onResponseEnd: handler.onResponseEnd?.bind(handler),
      onResponseError: handler.onResponseError?.bind(handler),
    });
}

function capped(
  body: ReadableStream<Uint8Array>,
  watch: Watch,
  fail: (error: unknown) => never,
): ReadableStream<Uint8Array> {
  const reader = body.getReader();
  return new ReadableStream({
    async pull(stream) {
      try {
        const { done, value } = await reader.read();
        if (done) {
          watch.end();
          stream.close();
        } else {
          watch.count(value);
          stream.enqueue(value);
        }
      } catch (error) {
        fail(error);
      }
    },
    cancel(reason) {
      watch.end();
      return reader.cancel(reason);
    },
  });
}

/** A redirect is an error, unless `options.redirect` is `follow` or `manual`. */
export async function cappedFetch(agent: Dispatcher, url: URL, options: FetchOptions): Promise<Response> {
  const { fetch } = await import('undici');
  const { redirect = 'error' } = options;
  const abort = new AbortController();
  const watch = new Watch(options, options.signal, (reason) => {
    watch.end();
    abort.abort(reason);
  });

  function fail(error: unknown): never {
    watch.end();
    // fetch wraps whatever went wrong in a TypeError.
    const { cause } = error as Error;
    abort.abort(toOutboundError(cause instanceof OutboundError ? cause : error, watch.sent));
    // The first reason stands: the deadline, the caller's own signal, or else this failure.
    throw abort.signal.reason;
  }

  try {
    const answer = await fetch(url, {
      duplex: 'half',
      ...(options as UndiciInit),
      redirect: redirect === 'follow' ? 'follow' : 'manual',
      signal: abort.signal,
      dispatcher: agent.compose(reportingTo(watch)),
    });
    if (redirect === 'error') watch.refuseRedirect(answer.status);
    if (!answer.body) watch.end();
    const body = answer.body && capped(answer.body as ReadableStream<Uint8Array>, watch, fail);
    const response = new Response(body, {
      status: answer.status,
      statusText: answer.statusText,
      headers: [...answer.headers],
    });
    return Object.defineProperty(response, 'url', { value: answer.url });
  } catch (error) {
    fail(error);
  }
}
