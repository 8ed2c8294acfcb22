import type * as OAuth from 'oauth4webapi';
import { z } from 'zod';
import { TransportError } from '#clients';
import { messageOf } from '#core';
import type { Outbound } from '#outbound';

/** The gateway as a client of one authorization server. */
export interface OAuthClient {
  readonly tokenUrl: string;
  readonly revocationUrl?: string;
  readonly clientId: string;
  /** Absent for a public client. */
  readonly clientSecret?: string;
  readonly sendIn?: 'header' | 'body';
}

export interface Tokens {
  readonly accessToken: string;
  readonly refreshToken?: string;
  /** In milliseconds since the epoch. Absent if the issuer named no expiry. */
  readonly renewAt?: number;
}

export const ISSUER_TIMEOUT_MS = 10_000;
/** A token is renewed once this share of its life has passed, so that it does not expire on the way. */
const RENEW_AT = 0.9;

// Not oauth4webapi's own reading of the response, which refuses a token that comes without a `token_type`.
const tokenResponse = z.object({
  access_token: z.string().regex(/^[!-~]+$/),
  refresh_token: z.string().min(1).optional().catch(undefined),
  expires_in: z.coerce.number().positive().optional().catch(undefined),
});
/** Where Slack puts a token that is only a user's. */
const nestedResponse = z.object({ authed_user: tokenResponse });
const errorResponse = z.object({ error: z.string().max(64) });

/** The issuer gave no token. */
export class TokenError extends TransportError {
  constructor(
    reason: string,
    /** The OAuth error code, if it refused the request, as opposed to failing. */
    readonly refusal?: string,
    cause?: unknown,
  ) {
    super(`There is no access token. ${reason}`, false, cause);
  }
}

/** Options for any request of oauth4webapi's. */
export function requestOptions(oauth: typeof OAuth, outbound: Outbound) {
  return {
    [oauth.customFetch]: (
      url: string,
      { method, headers, body }: OAuth.CustomFetchOptions<string, URLSearchParams | string | undefined>,
    ) => outbound.trusted(url, { method, headers, body: body?.toString(), timeout: ISSUER_TIMEOUT_MS }),
    // eslint-disable-next-line @typescript-eslint/no-deprecated -- Only marked so to stand out. An issuer may be http.
    [oauth.allowInsecureRequests]: true,
  };
}

/**
 * Asks for tokens by any grant: https://www.rfc-editor.org/rfc/rfc6749#section-3.2
 * @throws TokenError
 */
export async function requestTokens(
  outbound: Outbound,
  client: OAuthClient,
  grantType: string,
  parameters: Record<string, string | undefined>,
): Promise<Tokens> {
  const oauth = await import('oauth4webapi');
  const sentAt = Date.now();
  const response = await oauth
    .genericTokenEndpointRequest(
      ...partiesOf(oauth, client),
      grantType,
      withValues(parameters),
      requestOptions(oauth, outbound),
    )
    .catch((cause: unknown) => {
      throw new TokenError(messageOf(cause), undefined, cause);
    });
  const body: unknown = await response.json().catch(() => undefined);
  const data = tokenResponse.safeParse(body).data ?? nestedResponse.safeParse(body).data?.authed_user;
  if (data) {
    const renewAt = data.expires_in && sentAt + data.expires_in * 1000 * RENEW_AT;
    return { accessToken: data.access_token, refreshToken: data.refresh_token, renewAt };
  }
  const error = errorResponse.safeParse(body).data?.error;
  const isRefusal = response.status < 500 && response.status !== 429;
  throw new TokenError(`Its issuer answered ${error ?? response.status}.`, isRefusal ? error : undefined);
}

/** Resolves to whether the issuer confirmed it: https://www.rfc-editor.org/rfc/rfc7009 */
export async function revokeTokens(
  outbound: Outbound,
  client: OAuthClient,
  tokens: Tokens,
): Promise<boolean> {
  if (!client.revocationUrl) return false;
  const oauth = await import('oauth4webapi');
  const token = tokens.refreshToken ?? tokens.accessToken;
  try {
    const response = await oauth.revocationRequest(
      ...partiesOf(oauth, client),
      token,
      requestOptions(oauth, outbound),
    );
    await response.body?.cancel();
    return response.ok;
  } catch {
    return false;
  }
}

export function withValues(parameters: Record<string, string | undefined>): [string, string][] {
  return Object.entries(parameters).filter((entry): entry is [string, string] => Boolean(entry[1]));
}

function partiesOf(oauth: typeof OAuth, client: OAuthClient) {
  const { tokenUrl, revocationUrl, clientId, clientSecret, sendIn } = client;
  const server = { issuer: tokenUrl, token_endpoint: tokenUrl, revocation_endpoint: revocationUrl };
  const withSecret = sendIn === 'body' ? oauth.ClientSecretPost : basicAuth;
  return [server, { client_id: clientId }, clientSecret ? withSecret(clientSecret) : oauth.None()] as const;
}

/** oauth4webapi's own also escapes `-`, `_` and `.`, and so fails at an issuer that does not decode them. */
function basicAuth(secret: string): OAuth.ClientAuth {
  return (_server, { client_id }, _body, headers) =>
    headers.set('authorization', `Basic ${btoa([client_id, secret].map(encodeURIComponent).join(':'))}`);
}
