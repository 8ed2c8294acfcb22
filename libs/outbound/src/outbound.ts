import { lookup } from 'node:dns/promises';
import type { Dispatcher } from 'undici';
import { TercetError, type Tracer } from '#core';
import { createAgent } from './agent.js';
import type { EgressSettings } from './allowance.js';
import { OutboundError } from './error.js';
import { cappedFetch, type FetchOptions } from './fetch.js';
import { Guard, parseTarget, type Resolver } from './guard.js';
import { cappedRequest, type Reply, type RequestOptions } from './request.js';

export interface OutboundOptions {
  readonly resolve?: Resolver;
  /** Its trace is passed on to the servers that the operator named, and to none that a caller did. */
  readonly tracer?: Tracer;
}

type Resource = string | URL | Request;

const systemResolver: Resolver = async (hostname) =>
  (await lookup(hostname, { all: true })).map(({ address }) => address);

function unpack(resource: Resource, options?: FetchOptions): [URL, FetchOptions] {
  if (!(resource instanceof Request)) return [parseTarget(resource), options ?? {}];
  const { url, method, headers, body, signal } = resource;
  return [parseTarget(url), { method, headers, body, signal, ...options }];
}

/**
 * The one way out over HTTP. An exchange that fails throws an `OutboundError`, and one that the caller's own
 * signal ends throws that signal's reason. Any status but a redirect is an answer. No proxy is ever used.
 */
export class Outbound {
  private readonly guard: Guard;
  private readonly tracer?: Tracer;
  // Two pools, so that a caller's URL never gets a connection that was opened without the guard.
  private guardedPool?: Promise<Dispatcher>;
  private trustedPool?: Promise<Dispatcher>;

  constructor(settings: EgressSettings, { resolve = systemResolver, tracer }: OutboundOptions = {}) {
    this.guard = new Guard(settings, resolve);
    this.tracer = tracer;
  }

  /** Refuses a caller's URL while the caller is still there to be told. It dials nothing. */
  async check(text: string): Promise<URL> {
    let url: URL | undefined;
    try {
      url = parseTarget(text);
      await this.guard.permittedAddressesOf(url);
      return url;
    } catch (cause) {
      if (!(cause instanceof OutboundError)) throw cause;
      const code = url && cause.reason === 'refused' ? 'forbidden' : 'invalid_input';
      throw new TercetError(code, cause.message, { cause });
    }
  }

  /** For a URL that a caller supplied. It is bound, so it can be an SDK's `fetch` option. */
  readonly fetch = async (resource: Resource, options?: FetchOptions): Promise<Response> => {
    const [url, init] = unpack(resource, options);
    return cappedFetch(await this.guardedAgent(), url, { ...init, redirect: 'error' });
  };

  /** For a URL that the operator wrote: any address will do, and `redirect` is honoured if it is given. */
  readonly trusted = async (resource: Resource, options?: FetchOptions): Promise<Response> => {
    const [url, init] = unpack(resource, options);
    const traceparent = this.tracer?.current();
    const headers = traceparent
      ? { traceparent, ...Object.fromEntries(new Headers(init.headers)) }
      : init.headers;
    return cappedFetch(await this.trustedAgent(), url, { ...init, headers });
  };

  /** A cheaper `fetch`, for an answer that is read whole. */
  async request(url: string | URL, options: RequestOptions = {}): Promise<Reply> {
    return cappedRequest(await this.guardedAgent(), parseTarget(url), options);
  }

  /** A cheaper `trusted`, for an answer that is read whole. */
  async trustedRequest(url: string | URL, options: RequestOptions = {}): Promise<Reply> {
    const traceparent = this.tracer?.current();
    const traced = traceparent ? { ...options, headers: { traceparent, ...options.headers } } : options;
    return cappedRequest(await this.trustedAgent(), parseTarget(url), traced);
  }

  /** Cuts off whatever is under way. */
  async close(): Promise<void> {
    await Promise.all([this.guardedPool, this.trustedPool].map(async (pool) => (await pool)?.destroy()));
  }

  private guardedAgent(): Promise<Dispatcher> {
    return (this.guardedPool ??= createAgent((target) => this.guard.permittedAddressesOf(target)));
  }

  private trustedAgent(): Promise<Dispatcher> {
    return (this.trustedPool ??= createAgent((target) => this.guard.addressesOf(target)));
  }
}
