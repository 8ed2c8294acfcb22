import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Assertions } from '#clients';
import { TercetError, type Caller } from '#core';
import type { Outbound } from '#outbound';
import type { OAuthSettings } from '../settings.js';
import { requestTokens, TokenError, type OAuthClient, type Tokens } from './token-endpoint.js';
import type { TokenSource } from './token-source.js';

const TOKEN_EXCHANGE = 'urn:ietf:params:oauth:grant-type:token-exchange';
const JWT_TYPE = 'urn:ietf:params:oauth:token-type:jwt';
/** The errors of an exchange that can be about its subject. Any other is about the gateway. */
const SUBJECT_REFUSALS = ['invalid_grant', 'invalid_request', 'access_denied'];

/**
 * Gets tokens without anyone's help, and caches them in this process. The gateway's own is by client credentials:
 * https://www.rfc-editor.org/rfc/rfc6749#section-4.4. A caller's is in exchange for an assertion: https://www.rfc-editor.org/rfc/rfc8693
 */
export class AccessTokens implements TokenSource {
  private readonly cached = new LRUCache<string, Tokens>({ maxSize: 10_000, sizeCalculation: () => 1 });
  private readonly fetching = new Map<string, Promise<string | undefined>>();

  /** @param assertions Given for token exchange. */
  constructor(
    private readonly settings: OAuthSettings,
    private readonly outbound: Outbound,
    private readonly assertions?: Assertions,
  ) {}

  /** @throws TokenError, or TercetError `forbidden` if the issuer will give this caller none. */
  async current(caller?: Caller): Promise<string | undefined> {
    const key = keyOf(caller);
    const cached = this.cached.get(key);
    if (cached && Date.now() < (cached.renewAt ?? Infinity)) return cached.accessToken;
    const fetching =
      this.fetching.get(key) ?? this.fetch(key, caller).finally(() => this.fetching.delete(key));
    this.fetching.set(key, fetching);
    return fetching;
  }

  discard(token: string | undefined, caller?: Caller): void {
    const key = keyOf(caller);
    if (this.cached.get(key)?.accessToken === token) this.cached.delete(key);
  }

  private async fetch(key: string, caller?: Caller): Promise<string | undefined> {
    const { outbound, assertions } = this;
    // The settings' schema demands the client's fields for these two grants.
    const { scope, audience, resource, ...client } = this.settings as OAuthSettings & OAuthClient;
    const subject = caller && {
      subject_token: await assertions?.current(caller),
      subject_token_type: JWT_TYPE,
    };
    try {
      const parameters = { scope, audience, resource, ...subject };
      const tokens = await requestTokens(
        outbound,
        client,
        subject ? TOKEN_EXCHANGE : 'client_credentials',
        parameters,
      );
      this.cached.set(key, tokens);
      return tokens.accessToken;
    } catch (error) {
      const refusal = error instanceof TokenError ? error.refusal : undefined;
      if (caller && refusal && SUBJECT_REFUSALS.includes(refusal))
        throw new TercetError('forbidden', `Its issuer would not give a token for you (${refusal}).`);
      // A client may be allowed only to exchange. Its listing can still work, as most cards and documents are public.
      if (!caller && assertions && refusal && refusal !== 'invalid_client') return undefined;
      throw error;
    }
  }
}

/** All that an assertion says is in the key, so a caller whose groups have changed gets a new token. */
function keyOf(caller: Caller | undefined): string {
  return caller ? hash('sha256', JSON.stringify(caller), 'base64') : '';
}
