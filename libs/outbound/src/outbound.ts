import { lookup } from 'node:dns/promises';
import { isIP, type LookupFunction } from 'node:net';
import type { buildConnector, Dispatcher } from 'undici';
import { TercetError, type Tracer } from '#core';
import { OutboundError } from './error.js';
import { cappedFetch, type FetchOptions } from './fetch.js';
import {
  authorityOf,
  EgressGuard,
  parseTarget,
  type EgressSettings,
  type Resolver,
  type Target,
} from './guard.js';
import { forwardPlainHttp, openTunnel, Proxies } from './proxy.js';
import { cappedRequest, type Reply, type RequestOptions } from './request.js';

export interface OutboundOptions {
  readonly resolve?: Resolver;
  /** Where the proxy variables are read from. */
  readonly env?: NodeJS.ProcessEnv;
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
 * The client for all outgoing HTTP. A request that fails throws an `OutboundError`, and one that the caller's own
 * signal ends throws that signal's reason. Any status but a redirect is returned.
 */
export class Outbound {
  private readonly guard: EgressGuard;
  private readonly proxies: Proxies;
  private readonly tracer?: Tracer;
  // Two pools, so that a caller's URL never gets a connection that was opened without the guard.
  private guardedPool?: Promise<Dispatcher>;
  private trustedPool?: Promise<Dispatcher>;
  /** Every proxied call needs it, and is spared waiting for the promise. */
  private loadedTrustedPool?: Dispatcher;

  constructor(
    settings: EgressSettings,
    { resolve = systemResolver, env = process.env, tracer }: OutboundOptions = {},
  ) {
    this.guard = new EgressGuard(settings, resolve);
    this.proxies = new Proxies(env);
    this.tracer = tracer;
  }

  /** Checks a caller's URL without connecting, so that the caller can be told at once. Each connection checks again. */
  async check(text: string): Promise<URL> {
    let url: URL | undefined;
    try {
      url = parseTarget(text);
      await (this.proxies.for(url)
        ? this.guard.permittedAuthorityOf(url)
        : this.guard.permittedAddressesOf(url));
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

  /** A cheaper `fetch`, for a response that is buffered. */
  async request(url: string | URL, options: RequestOptions = {}): Promise<Reply> {
    return cappedRequest(await this.guardedAgent(), parseTarget(url), options);
  }

  /** A cheaper `trusted`, for a response that is buffered. */
  async trustedRequest(url: string | URL, options: RequestOptions = {}): Promise<Reply> {
    const traceparent = this.tracer?.current();
    const traced = traceparent ? { ...options, headers: { traceparent, ...options.headers } } : options;
    const agent = (this.loadedTrustedPool ??= await this.trustedAgent());
    return await cappedRequest(agent, parseTarget(url), traced);
  }

  /** Aborts every request in flight. */
  async close(): Promise<void> {
    await Promise.all([this.guardedPool, this.trustedPool].map(async (pool) => (await pool)?.destroy()));
  }

  private guardedAgent(): Promise<Dispatcher> {
    const { guard, proxies } = this;
    return (this.guardedPool ??= createAgent(proxies, {
      addressesOf: (target) => guard.permittedAddressesOf(target),
      authorityOf: (target) => guard.permittedAuthorityOf(target),
    }));
  }

  private trustedAgent(): Promise<Dispatcher> {
    const { guard, proxies } = this;
    return (this.trustedPool ??= createAgent(proxies, {
      addressesOf: (target) => guard.addressesOf(target),
      authorityOf,
    }).then((agent) => (proxies.http ? agent.compose(forwardPlainHttp(proxies)) : agent)));
  }
}

/** Where a connection to a target goes. */
interface Routing {
  addressesOf(target: Target): Promise<readonly string[]>;
  /** What a proxy is asked to connect to. */
  authorityOf(target: Target): string | Promise<string>;
}

/** A pool that connects only to the addresses that were checked, so a second DNS lookup cannot give others. */
async function createAgent(proxies: Proxies, routing: Routing): Promise<Dispatcher> {
  const undici = await import('undici');
  async function connect(target: buildConnector.Options, done: buildConnector.Callback): Promise<void> {
    const proxy = proxies.for(target);
    if (proxy) {
      const httpSocket = await openTunnel(proxy, await routing.authorityOf(target));
      if (target.protocol === 'https:') undici.buildConnector({})({ ...target, httpSocket }, done);
      else done(null, httpSocket);
      return;
    }
    const all = (await routing.addressesOf(target)).map((address) => ({ address, family: isIP(address) }));
    const lookup: LookupFunction = (_name, _options, found) => setImmediate(found, null, all);
    undici.buildConnector({ lookup, autoSelectFamily: true })(target, done);
  }
  return new undici.Agent({
    // Each request has a deadline of its own, and a stream may be quiet for long.
    headersTimeout: 0,
    bodyTimeout: 0,
    connect: (target, done) =>
      void connect(target, done).catch((error: unknown) => done(error as Error, null)),
  });
}
