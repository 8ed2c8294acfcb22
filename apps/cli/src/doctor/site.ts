import { isObject, messageOf, type JsonObject } from '#core';
import { localUrl, type Settings } from '#host';
import type { Outbound } from '#outbound';
import { fetchJson, RemoteFault, type Fetch } from '#remote';
import { Connection, type ConnectionOptions } from '../connection.js';
import type { Finding } from './report.js';

export const METADATA = '/.well-known/oauth-protected-resource';

const TIMEOUT = 10_000;

/** A running deployment, reached as its clients reach it. */
export class Site {
  static async of(settings: Settings, options: ConnectionOptions, outbound: Outbound): Promise<Site> {
    const publicUrl = settings.publicUrl ?? localUrl(settings.listen);
    const { url, key } = await Connection.to('public', { ...options, url: options.url ?? publicUrl });
    return new Site(settings, settings.publicUrl ?? url, url, key, outbound);
  }

  private constructor(
    private readonly settings: Settings,
    readonly publicUrl: string,
    /** `publicUrl`, unless --url goes around it. */
    private readonly url: string,
    private readonly key: string | undefined,
    private readonly outbound: Outbound,
  ) {}

  /** Empty, or the path of `publicUrl`. */
  get prefix(): string {
    return new URL(this.publicUrl).pathname.replace(/\/$/, '');
  }

  /** Sends the key, and so goes nowhere else that a card or a description may point. */
  readonly fetch: Fetch = async (resource, options) => {
    const asked = resource instanceof Request ? resource.url : String(resource);
    const base = [this.url, this.publicUrl].find((url) => asked.startsWith(`${url}/`));
    if (!base)
      throw new RemoteFault(
        `It advertises ${asked}. Restart it with the publicUrl ${this.publicUrl}.`,
        false,
      );

    const url = this.url + asked.slice(base.length);
    const headers = new Headers(options?.headers);
    if (this.key) headers.set('authorization', `Bearer ${this.key}`);
    const response = await this.outbound.trusted(url, { timeout: TIMEOUT, ...options, headers });
    const problem = this.problemWith(response.status);
    if (!problem) return response;
    await response.body?.cancel();
    throw new RemoteFault(`${url} answered ${response.status}. ${problem}`, false);
  };

  /** A document at a path under `publicUrl`. */
  async read(path: string, headers?: Record<string, string>): Promise<JsonObject> {
    const { status, body } = await fetchJson(this.fetch, this.publicUrl + path, { headers });
    if (status === 200 && isObject(body)) return body;
    const fix = 'Check that its gateway runs, and that the proxy sends this path to it.';
    throw new Error(`${this.url + path} answered ${status}, without the document. ${fix}`);
  }

  async check(): Promise<Finding> {
    const { settings, url, prefix } = this;
    const { origin, protocol, hostname } = new URL(this.publicUrl);
    await this.expectGateway(url + METADATA);

    const isLocal = ['localhost', '127.0.0.1', '[::1]'].includes(hostname);
    const atRoot = origin + METADATA + prefix;
    const isLookedForAtRoot = prefix !== '' && settings.auth.jwt.length > 0 && url === this.publicUrl;
    return {
      text: `${url} leads to a gateway.`,
      warnings: [
        protocol === 'http:' &&
          !isLocal &&
          'Credentials cross the network in the clear. End TLS at a proxy, and use https.',
        !settings.publicUrl &&
          ['0.0.0.0', '::'].includes(settings.listen.host) &&
          'It listens on the network but advertises a loopback address. Set publicUrl.',
        isLookedForAtRoot &&
          (await this.expectGateway(atRoot).then(
            () => false as const,
            () => `Some OAuth clients look for ${atRoot}, which the proxy does not pass.`,
          )),
      ],
    };
  }

  /** Every gateway answers for OAuth metadata, to anyone: with the document, or that there is none. */
  private async expectGateway(url: string): Promise<void> {
    const { status, body } = await fetchJson(this.outbound.trusted, url, { timeout: TIMEOUT }).catch(
      (cause: unknown) => {
        const fix = 'Start "tercet serve" or the proxy, or correct publicUrl.';
        throw new Error(`${this.url} cannot be reached. ${messageOf(cause)}\n${fix}`, { cause });
      },
    );
    const { resource, detail } = isObject(body) ? body : ({} as JsonObject);
    if (resource !== undefined || (status === 404 && typeof detail === 'string' && detail.includes('OAuth')))
      return;
    const fix = 'Check publicUrl, and that the proxy passes the routes below.';
    throw new Error(
      `${url} answered ${status}. ${typeof detail === 'string' ? detail : 'No gateway did.'}\n${fix}`,
    );
  }

  private problemWith(status: number): string | undefined {
    if (status === 502 || status === 504) return 'The proxy cannot reach the gateway for this path.';
    if (status !== 401) return undefined;
    return this.key
      ? 'The key was refused. Check it, and that the proxy passes Authorization.'
      : 'Give a key or a token with --key or TERCET_KEY.';
  }
}
