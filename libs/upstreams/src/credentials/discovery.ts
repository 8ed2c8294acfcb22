import { z } from 'zod';
import { fetchJson } from '#clients';
import { isObject, type Json } from '#core';
import type { Outbound } from '#outbound';
import type { OAuthSettings } from '../settings.js';
import { ISSUER_TIMEOUT_MS, requestOptions, type OAuthClient } from './token-endpoint.js';

/* Finds where an upstream's users sign in: https://modelcontextprotocol.io/specification/2026-07-28/basic/authorization */

/** All that the authorization code grant needs to know. */
export interface AuthorizationServer extends OAuthClient {
  readonly authorizationUrl: string;
  /** Absent if its endpoints came without metadata. */
  readonly issuer?: string;
  readonly scope?: string;
  readonly resource?: string;
}

export interface DiscoveryOptions {
  readonly outbound: Outbound;
  readonly settings: OAuthSettings;
  /** The upstream's URL. */
  readonly url: string;
  readonly redirectUri: string;
  /** The `securitySchemes` of its OpenAPI document or agent card. */
  readonly securitySchemes?: Json;
}

const endpoint = z.url({ protocol: /^https?$/ });
const names = z.array(z.string()).optional().catch(undefined);

const resourceMetadata = z.object({
  resource: endpoint,
  authorization_servers: z.tuple([endpoint], z.unknown()),
  scopes_supported: names,
});
const serverMetadata = z.object({
  issuer: z.string().optional(),
  authorization_endpoint: endpoint,
  token_endpoint: endpoint,
  registration_endpoint: endpoint.optional().catch(undefined),
  revocation_endpoint: endpoint.optional().catch(undefined),
  scopes_supported: names,
  token_endpoint_auth_methods_supported: names,
});
const registration = z.object({
  client_id: z.string(),
  client_secret: z.string().nullish(),
  token_endpoint_auth_method: z.string().nullish(),
});

type ServerMetadata = z.output<typeof serverMetadata>;
type Found = Pick<AuthorizationServer, 'scope' | 'resource'> & { readonly server?: ServerMetadata };

/** Registers the gateway there too, unless the settings have a client. Its errors are written for the operator. */
export async function discover(options: DiscoveryOptions): Promise<AuthorizationServer> {
  const { settings, url } = options;
  const { server, ...found } = await findServer(options);
  if (!server)
    throw new Error('It has no OAuth metadata. Set "authorizationUrl" and "tokenUrl" under "oauth".');
  const { issuer, authorization_endpoint, token_endpoint, revocation_endpoint } = server;
  if (!settings.tokenUrl)
    for (const each of [authorization_endpoint, token_endpoint, revocation_endpoint]) requireTls(each, url);

  const scopes = new Set((settings.scope ?? found.scope)?.split(' '));
  // Without this, such an issuer gives no refresh token, and the grant would end within the hour.
  if (scopes.size > 0 && server.scopes_supported?.includes('offline_access')) scopes.add('offline_access');
  const methods = server.token_endpoint_auth_methods_supported;
  const needsBody = methods?.includes('client_secret_post') && !methods.includes('client_secret_basic');
  const { clientId, clientSecret, sendIn = needsBody ? 'body' : 'header' } = settings;
  return {
    issuer,
    authorizationUrl: authorization_endpoint,
    tokenUrl: token_endpoint,
    revocationUrl: revocation_endpoint,
    scope: [...scopes].join(' '),
    resource: settings.resource ?? found.resource,
    ...(clientId ? { clientId, clientSecret, sendIn } : await register(server, options)),
  };
}

async function findServer(options: DiscoveryOptions): Promise<Found> {
  const { settings, url, securitySchemes } = options;
  if (settings.tokenUrl) return { server: endpointsIn(settings, url) };
  const found = await fromResourceMetadata(options);
  if (found) return found;
  const server = endpointsIn(securitySchemes, url);
  if (server) return { server };
  const { openIdConnectUrl } = objectsIn(securitySchemes).find((each) => each.openIdConnectUrl) ?? {};
  if (typeof openIdConnectUrl === 'string')
    return { server: await read(serverMetadata, [new URL(openIdConnectUrl, url).href], options) };
  // In MCP's revision of 2025-03-26, a server is its own issuer.
  return { server: await readIssuer(new URL(url).origin, options) };
}

/** https://www.rfc-editor.org/rfc/rfc9728 */
async function fromResourceMetadata(options: DiscoveryOptions): Promise<Found | undefined> {
  const { url, outbound } = options;
  const probe = await outbound.trusted(url, { timeout: ISSUER_TIMEOUT_MS }).catch(() => undefined);
  await probe?.body?.cancel();
  const parameter = (name: string) =>
    new RegExp(`\\b${name}="([^"]+)"`).exec(probe?.headers.get('www-authenticate') ?? '')?.[1];
  const { origin } = new URL(url);
  const places = [url, origin].map((base) => wellKnown('oauth-protected-resource', base));
  const metadata = await read(
    resourceMetadata,
    [parameter('resource_metadata') ?? [], places].flat(),
    options,
  );
  if (!metadata) return undefined;

  const {
    resource,
    authorization_servers: [issuer],
    scopes_supported,
  } = metadata;
  // Otherwise an upstream could have its users sign in for another service, and be sent the tokens.
  if (new URL(resource).origin !== origin || !`${new URL(url).pathname}/`.startsWith(`${pathOf(resource)}/`))
    throw new Error(`Its OAuth metadata is for ${resource}, and not for its own URL.`);
  const server = await readIssuer(issuer, options);
  if (!server) throw new Error(`Its issuer ${issuer} has no metadata in its own name.`);
  return { server, resource, scope: parameter('scope') ?? scopes_supported?.join(' ') };
}

/** By RFC 8414, or else OpenID Connect Discovery. */
function readIssuer(issuer: string, options: DiscoveryOptions): Promise<ServerMetadata | undefined> {
  const bare = issuer.replace(/\/$/, '');
  const places = [
    wellKnown('oauth-authorization-server', issuer),
    wellKnown('openid-configuration', issuer),
    `${bare}/.well-known/openid-configuration`,
  ];
  return read(
    serverMetadata.refine((found) => found.issuer?.replace(/\/$/, '') === bare),
    places,
    options,
  );
}

/** The first of these URLs that has such a document. */
async function read<T>(schema: z.ZodType<T>, urls: readonly string[], options: DiscoveryOptions) {
  for (const url of new Set(urls)) {
    requireTls(url, options.url);
    const request = { headers: { accept: 'application/json' }, timeout: ISSUER_TIMEOUT_MS };
    const { data } = schema.safeParse(
      (await fetchJson(options.outbound.trusted, url, request).catch(() => undefined))?.body,
    );
    if (data) return data;
  }
  return undefined;
}

/** OpenAPI, Swagger and both versions of A2A nest a flow differently, but all give it these two fields. */
function endpointsIn(schemes: Json | undefined, base: string): ServerMetadata | undefined {
  for (const { authorizationUrl, tokenUrl } of objectsIn(schemes)) {
    if (typeof authorizationUrl !== 'string' || typeof tokenUrl !== 'string') continue;
    const [authorization_endpoint, token_endpoint] = [authorizationUrl, tokenUrl].map(
      (url) => URL.parse(url, base)?.href,
    );
    return serverMetadata.safeParse({ authorization_endpoint, token_endpoint }).data;
  }
  return undefined;
}

function objectsIn(value: Json | undefined): Record<string, Json | undefined>[] {
  return isObject(value) ? [value, ...Object.values(value).flatMap(objectsIn)] : [];
}

/** https://www.rfc-editor.org/rfc/rfc7591 */
async function register(server: ServerMetadata, { outbound, redirectUri, url }: DiscoveryOptions) {
  const { registration_endpoint, token_endpoint_auth_methods_supported: methods } = server;
  if (!registration_endpoint)
    throw new Error(
      `Its issuer does not register clients. Register one for ${redirectUri}, and set "clientId" under "oauth".`,
    );
  requireTls(registration_endpoint, url);
  // Some issuers offer Basic authentication, and then refuse a form that has no `client_id`.
  const method = ['client_secret_post', 'client_secret_basic', 'none'].find((name) =>
    (methods ?? ['client_secret_basic']).includes(name),
  );
  const oauth = await import('oauth4webapi');
  const response = await oauth.dynamicClientRegistrationRequest(
    { issuer: registration_endpoint, registration_endpoint },
    {
      client_name: `Tercet at ${new URL(redirectUri).host}`,
      redirect_uris: [redirectUri],
      grant_types: ['authorization_code', 'refresh_token'],
      response_types: ['code'],
      token_endpoint_auth_method: method,
    },
    requestOptions(oauth, outbound),
  );
  const { data } = registration.safeParse(await response.json().catch(() => undefined));
  if (!data)
    throw new Error(
      `Its issuer would not register the gateway (status ${response.status}). Set "clientId" under "oauth".`,
    );
  const sendIn = (data.token_endpoint_auth_method ?? method) === 'client_secret_post' ? 'body' : 'header';
  return { clientId: data.client_id, clientSecret: data.client_secret ?? undefined, sendIn } as const;
}

function requireTls(url: string | undefined, upstreamUrl: string): void {
  if (url && /^https:/i.test(upstreamUrl) && !/^https:/i.test(url))
    throw new Error(`Its OAuth metadata names ${url}, which has no TLS.`);
}

function wellKnown(name: string, url: string): string {
  return `${new URL(url).origin}/.well-known/${name}${pathOf(url)}`;
}

function pathOf(url: string): string {
  return new URL(url).pathname.replace(/\/$/, '');
}
