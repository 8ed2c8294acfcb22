import { rateLimited, type Assertions } from '#clients';
import { isAnonymous, TercetError, type Caller } from '#core';
import { REDIRECTS, type FetchOptions, type Outbound, type Reply, type RequestOptions } from '#outbound';
import type { TokenSource } from './credentials/token-source.js';
import type { Redactor } from './redactor.js';
import { followRedirects, type RedirectOptions } from './redirects.js';
import { actsAsCaller, type UpstreamSettings } from './settings.js';

/** HTTP to one upstream, with the credentials that it is to get, and never a caller's own. */
export class UpstreamHttp {
  /** The origin of `baseUrl`, if that is set. A document on any other origin is read without credentials. */
  private readonly origin?: string;

  /** @param caller Absent for the gateway's own requests. */
  constructor(
    private readonly settings: UpstreamSettings,
    private readonly outbound: Outbound,
    private readonly redactor: Redactor,
    private readonly sources: { readonly tokens?: TokenSource; readonly statements?: Assertions } = {},
    private readonly caller?: Caller,
  ) {
    this.origin = settings.baseUrl && new URL(settings.baseUrl).origin;
  }

  /**
   * HTTP for one caller's calls.
   * @throws TercetError `forbidden` for an anonymous caller, if the upstream is told who calls.
   */
  for(caller: Caller): UpstreamHttp {
    if (!actsAsCaller(this.settings)) return this;
    if (isAnonymous(caller))
      throw new TercetError(
        'forbidden',
        'An anonymous caller cannot use an upstream that acts as its caller.',
      );
    return new UpstreamHttp(this.settings, this.outbound, this.redactor, this.sources, caller);
  }

  /** The bearer token that a request would have now. */
  async token(): Promise<string | undefined> {
    const token = await this.sources.tokens?.current(this.caller);
    if (token) this.redactor.addToken(token);
    return token;
  }

  /** The header that says who asked, if a request would have one. */
  onBehalfOf(): Promise<Record<string, string>> | undefined {
    return this.caller && this.sources.statements?.onBehalfOf(this.caller);
  }

  /** @throws TercetError `rate_limited` for a 429. */
  readonly request = async (url: URL, options: RequestOptions & RedirectOptions): Promise<Reply> => {
    this.redactor.addHost(url.host);
    const manual = Object.assign({ redirect: 'manual' } as const, options);
    const send = (target: URL) => this.sendRequest(target, manual);
    let reply = await send(url);
    if (REDIRECTS.has(reply.status))
      reply = await followRedirects(reply, url, options, send, ({ headers }) => headers.location);
    if (reply.status !== 429) return reply;
    throw tooManyRequests(reply.headers['retry-after'], reply.headers['content-type'], reply.body.toString());
  };

  /** @throws TercetError `rate_limited` for a 429. */
  async fetch(url: URL, options: FetchOptions): Promise<Response> {
    const send = (target: URL) => this.sendFetch(target, { ...options, redirect: 'manual' });
    const response = await followRedirects(
      await send(url),
      url,
      options,
      send,
      ({ headers }) => headers.get('location'),
      ({ body }) => body?.cancel(),
    );
    if (response.status !== 429) return response;
    const { headers } = response;
    throw tooManyRequests(headers.get('retry-after'), headers.get('content-type'), await response.text());
  }

  private sendRequest(url: URL, options: RequestOptions): Promise<Reply> {
    if (!this.needsCredentials(url)) return this.outbound.trustedRequest(url, options);
    return this.authorized((own) => {
      const headers = Object.assign({}, options.headers, own);
      return this.outbound.trustedRequest(this.withQuery(url), Object.assign({}, options, { headers }));
    });
  }

  private sendFetch(url: URL, options: FetchOptions): Promise<Response> {
    if (!this.needsCredentials(url)) return this.outbound.trusted(url, options);
    const given = Object.fromEntries(new Headers(options.headers));
    return this.authorized(
      (own) => this.outbound.trusted(this.withQuery(url), { ...options, headers: { ...given, ...own } }),
      (refused) => refused.body?.cancel(),
    );
  }

  private needsCredentials(url: URL): boolean {
    const { headers, query } = this.settings;
    const { tokens, statements } = this.sources;
    return (
      (headers ?? query ?? tokens ?? statements) !== undefined && (!this.origin || url.origin === this.origin)
    );
  }

  /** A request that got a 401 has had no effect, so it is sent once more with a new token. */
  private async authorized<Answer extends { status: number }>(
    send: (headers?: Record<string, string>) => Promise<Answer>,
    discard?: (refused: Answer) => unknown,
  ): Promise<Answer> {
    const { tokens, statements } = this.sources;
    const headers = statements
      ? { ...this.settings.headers, ...(await this.onBehalfOf()) }
      : this.settings.headers;
    if (!tokens) return send(headers);
    const sendWith = (token?: string) =>
      send(token ? { ...headers, authorization: `Bearer ${token}` } : headers);
    const token = await this.token();
    const answer = await sendWith(token);
    if (answer.status !== 401 || !tokens.discard) return answer;
    await discard?.(answer);
    await tokens.discard(token, this.caller);
    return sendWith(await this.token());
  }

  private withQuery(url: URL): URL {
    const { query } = this.settings;
    if (!query) return url;
    return new URL(`?${[...pairsBesides(query, url), new URLSearchParams(query).toString()].join('&')}`, url);
  }

  /** A URL that the upstream wrote, for a caller to see: without the upstream's own origin, and without its credentials. */
  shownUrl(written: string, base: URL): string {
    const url = URL.parse(written, base.href);
    if (!url) return this.redactor.forCaller(written);
    if (this.settings.query) url.search = pairsBesides(this.settings.query, url).join('&');
    return url.host === base.host ? url.pathname + url.search + url.hash : url.href;
  }
}

/** They are kept as they were written, since encoding them anew would change a parameter's style. */
function pairsBesides(own: Record<string, string>, { search }: URL): string[] {
  const isOurs = (pair: string) =>
    [...new URLSearchParams(pair).keys()].some((name) => Object.hasOwn(own, name));
  return search
    .slice(1)
    .split('&')
    .filter((pair) => pair && !isOurs(pair));
}

/** `Retry-After` is seconds or a date: https://www.rfc-editor.org/rfc/rfc9110#section-10.2.3 */
function tooManyRequests(
  retryAfter: string | null | undefined,
  type: string | null | undefined,
  body: string,
) {
  const text = retryAfter ?? '';
  const ms = /^\d+(?:\.\d+)?$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now();
  const isReadable = /json|text\/plain/.test(type ?? '');
  return rateLimited(ms > 0 && Number.isFinite(ms) ? ms : undefined, isReadable ? body.slice(0, 1000) : '');
}
