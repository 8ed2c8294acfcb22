import { hash, randomBytes } from 'node:crypto';
import { identityOf, isAnonymous, isSameCaller, messageOf, TercetError } from '#core';
import type { Caller, CallerIdentity, Json, Log } from '#core';
import type { Deployment } from '../adapter.js';
import { discover, type AuthorizationServer, type DiscoveryOptions } from './discovery.js';
import type { Grant } from './grants.js';
import { requestTokens, withValues } from './token-endpoint.js';

/** What the browser keeps, in a sealed cookie, while it is at the issuer. So the flow ends only where it began. */
interface Flow {
  readonly caller: CallerIdentity;
  /** Whether the browser came with the caller's own credentials. */
  readonly isVerified: boolean;
  readonly state: string;
  readonly verifier: string;
  readonly server: AuthorizationServer;
  readonly endsAt: number;
}

export interface ConnectFlowOptions extends Pick<DiscoveryOptions, 'outbound' | 'settings' | 'url'> {
  readonly upstream: string;
  readonly deployment: Deployment;
  readonly log: Log;
  readonly securitySchemes: () => Promise<Json | undefined>;
}

const FLOW_MS = 15 * 60_000;
/** An issuer may forget a client that it registered, and would tell only the browser. */
const DISCOVERY_MS = 60 * 60_000;
const CODE_ALPHABET = '0123456789ABCDEFGHJKMNPQRSTVWXYZ';

/**
 * The browser's part of the authorization code grant, with PKCE: https://www.rfc-editor.org/rfc/rfc7636
 *
 * A link says whose it is, but anyone may have opened it. So unless the browser has the caller's credentials, its grant
 * gets a code, which only that browser sees, and which the caller must give through their own client.
 */
export class ConnectFlow {
  /** What each of this upstream's links starts with. */
  readonly baseUrl: string;
  private readonly redirectUri: string;
  private server?: { readonly found: Promise<AuthorizationServer>; readonly until: number };

  constructor(private readonly options: ConnectFlowOptions) {
    this.baseUrl = `${options.deployment.publicUrl}/connect/${options.upstream}`;
    this.redirectUri = `${this.baseUrl}/callback`;
  }

  /** It gives no power by itself, so it lasts as long as a task may wait. */
  linkFor(caller: CallerIdentity): string {
    return `${this.baseUrl}?for=${this.seal('link', identityOf(caller))}`;
  }

  /**
   * @param visitor Whoever opened the link, as far as their request shows.
   * @returns Where to send the browser, and what it is to keep.
   */
  async begin(query: URLSearchParams, visitor: Caller): Promise<{ location: string; cookie: string }> {
    const caller = this.open('link', query.get('for')) as CallerIdentity | undefined;
    if (!caller)
      throw new TercetError(
        'invalid_request',
        'This link is not valid. Copy all of it, or ask for a new one.',
      );
    const isVerified = this.check(visitor, caller);
    const server = await this.findServer();
    const [state, verifier] = [randomBytes(16).toString('base64url'), randomBytes(32).toString('base64url')];
    const { clientId, scope, resource } = server;
    const location = new URL(server.authorizationUrl);
    const parameters = {
      response_type: 'code',
      client_id: clientId,
      redirect_uri: this.redirectUri,
      scope,
      resource,
      audience: this.options.settings.audience,
      // https://openid.net/specs/openid-connect-core-1_0.html#OfflineAccess
      prompt: scope?.split(' ').includes('offline_access') ? 'consent' : undefined,
      state,
      code_challenge: hash('sha256', verifier, 'base64url'),
      code_challenge_method: 'S256',
    };
    for (const [name, value] of withValues(parameters)) location.searchParams.set(name, value);
    const flow: Flow = { caller, isVerified, state, verifier, server, endsAt: Date.now() + FLOW_MS };
    return { location: location.href, cookie: this.seal('flow', flow) };
  }

  /** Redeems the issuer's answer. The grant has a `code` unless the browser is known to be its caller's. */
  async finish(query: URLSearchParams, cookie: string | undefined, visitor: Caller): Promise<Grant> {
    const flow = this.open('flow', cookie) as Flow | undefined;
    if (!flow || flow.state !== query.get('state') || Date.now() > flow.endsAt)
      throw new TercetError(
        'invalid_request',
        'This sign-in began in another browser, or too long ago. Open your link again.',
      );
    const { caller, isVerified, server, verifier } = flow;
    this.check(visitor, caller);
    // https://www.rfc-editor.org/rfc/rfc9207
    if (server.issuer && (query.get('iss') ?? server.issuer) !== server.issuer)
      throw new TercetError(
        'invalid_request',
        'The answer came from another issuer than the one that was asked.',
      );
    const code = query.get('code');
    if (!code) {
      const reason = /^\w{1,64}$/.exec(query.get('error') ?? '')?.[0] ?? 'no reason';
      throw new TercetError(
        'forbidden',
        `No access was given (${reason}). To try again, open your link again.`,
      );
    }
    const parameters = {
      code,
      code_verifier: verifier,
      redirect_uri: this.redirectUri,
      resource: server.resource,
    };
    const tokens = await requestTokens(this.options.outbound, server, 'authorization_code', parameters);
    return { ...tokens, caller, server, code: isVerified ? undefined : newCode() };
  }

  /**
   * Whether the visitor is known to be the caller.
   * @throws TercetError `forbidden` if they are known to be someone else.
   */
  private check(visitor: Caller, caller: CallerIdentity): boolean {
    if (isAnonymous(visitor)) return false;
    if (isSameCaller(visitor, caller)) return true;
    throw new TercetError(
      'forbidden',
      'This link was made for someone else, who would get the use of your account.',
    );
  }

  private findServer(): Promise<AuthorizationServer> {
    if (this.server && performance.now() < this.server.until) return this.server.found;
    const { options, redirectUri } = this;
    const found = options
      .securitySchemes()
      .then((securitySchemes) => discover({ ...options, redirectUri, securitySchemes }))
      .catch((error: unknown) => {
        this.server = undefined;
        options.log.warn({ reason: messageOf(error) }, 'Callers cannot connect their accounts.');
        throw new TercetError(
          'tool_unavailable',
          "The place to sign in could not be found. The gateway's log says why.",
        );
      });
    this.server = { found, until: performance.now() + DISCOVERY_MS };
    return found;
  }

  private seal(what: 'link' | 'flow', value: object): string {
    return this.options.deployment.secrets.seal(this.purposeOf(what), value as Json);
  }

  private open(what: 'link' | 'flow', sealed: string | null | undefined): unknown {
    return this.options.deployment.secrets.open(this.purposeOf(what), sealed ?? '');
  }

  private purposeOf(what: string): string {
    return `connect ${what} ${this.options.upstream} ${this.options.url}`;
  }
}

/** 50 bits, which cannot be guessed in the minutes for which a grant is pending. */
function newCode(): string {
  const characters = [...randomBytes(10)]
    .map((byte) => CODE_ALPHABET.charAt(byte % CODE_ALPHABET.length))
    .join('');
  return `${characters.slice(0, 5)}-${characters.slice(5)}`;
}
