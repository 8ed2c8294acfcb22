// Every kind of credential. To add one, implement `Scheme` in a file of its own, and add it to each list here.
// If its callers' ids have a new prefix, also add that to `principal` in libs/core, so that rules can name them.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { ANONYMOUS, didYouMean, LOCAL, principal, quote, SetupError, type Caller } from '#core';
import { apiKeyScheme, apiKeySettings, keyCaller } from './api-keys.js';
import { withAllowedClaims } from './claims.js';
import { didScheme } from './did/scheme.js';
import { agentOf, didCaller, didSettings } from './did/settings.js';
import { gatewayOf, gatewaySettings } from './gateways.js';
import { scopesToAskFor } from './jwt/resource.js';
import { JwtScheme } from './jwt/scheme.js';
import { jwtSettings } from './jwt/settings.js';
import { proxyScheme, proxySettings } from './proxy.js';
import type { Scheme, SchemeDependencies } from './scheme.js';

export const authSettings = z
  .strictObject({
    apiKeys: apiKeySettings,
    jwt: jwtSettings,
    did: didSettings.optional(),
    proxy: proxySettings,
    gateways: gatewaySettings,
  })
  .prefault({});

export type AuthSettings = z.output<typeof authSettings>;

/** The schemes that the settings turn on, in the order in which they are tried. */
export function createSchemes(settings: AuthSettings, dependencies: SchemeDependencies): Scheme[] {
  return [
    settings.proxy && proxyScheme(settings.proxy),
    settings.apiKeys.length > 0 && apiKeyScheme(settings.apiKeys),
    settings.did && didScheme(settings.did, dependencies),
    settings.jwt.length > 0 && new JwtScheme(settings.jwt, dependencies),
  ].flatMap((scheme) => scheme || []);
}

/** If no scheme identifies a request that has one of these, it is refused instead of being anonymous. */
export const CREDENTIAL_HEADERS = ['authorization', 'x-api-key', 'signature-input'];

/** Which credentials are accepted, for the cards and descriptions that must say so. */
export interface Security {
  readonly apiKeys: boolean;
  /** The issuers of accepted JWTs. */
  readonly issuers: readonly string[];
  /** Those of them whose endpoints are found by discovery, each with the scopes that a client should ask for. */
  readonly openId: readonly { readonly id: string; readonly url: string; readonly scopes: string[] }[];
  readonly did: boolean;
}

export function securityOf({ apiKeys, jwt, did }: AuthSettings): Security {
  const openId = jwt
    .filter(({ jwksUri, jwksFile }) => !jwksUri && !jwksFile)
    .map((entry) => ({
      id: entry.id,
      url: `${entry.issuer.replace(/\/$/, '')}/.well-known/openid-configuration`,
      scopes: scopesToAskFor(entry),
    }));
  return {
    apiKeys: apiKeys.length > 0,
    issuers: jwt.map(({ issuer }) => issuer),
    openId,
    did: did !== undefined,
  };
}

/**
 * What these settings make of a caller who was admitted earlier. Nothing means that their key or DID is gone.
 * Only an issuer or a proxy could say that of its own callers, so those stand.
 */
export function callerUnder(auth: AuthSettings, caller: Caller): Caller | undefined {
  if (caller.onBehalfOf) {
    const { onBehalfOf, ...own } = caller;
    const current = gatewayOf(own, auth.gateways) && callerUnder(auth, own);
    return current && { ...current, onBehalfOf };
  }
  const { id } = caller;
  if (id.startsWith('did:')) return agentOf(id, auth.did);
  if (!id.startsWith('key:')) return caller;
  const keys = auth.apiKeys.filter((key) => `key:${key.id}` === id && key.tenant === caller.tenant);
  const newest = keys.at(-1);
  if (!newest) return undefined;
  // Keys that share an id may differ in their groups, so the caller keeps only those that they came with.
  const groups = caller.groups.filter((name) => keys.some((key) => key.groups.includes(name)));
  const scopes = caller.scopes.filter((name) => keys.some((key) => key.scopes.includes(name)));
  const hasAll = groups.length === caller.groups.length && scopes.length === caller.scopes.length;
  const { claims } = keys.some((key) => isDeepStrictEqual(key.claims, caller.claims)) ? caller : newest;
  return hasAll && claims === caller.claims ? caller : { ...caller, groups, scopes, claims };
}

/** How to name a caller to `callerNamed`, for help and error messages. */
const CALLER_FORMS =
  'key:<id>, jwt:<id>/<subject>, proxy:<user>, a DID, group:<name>, scope:<name>, local or anonymous';

type Claims = Pick<Caller, 'groups' | 'scopes'> & Partial<Pick<Caller, 'tenant' | 'claims'>>;

/**
 * The caller that a name stands for under these settings, without a credential. `tercet explain` asks this.
 * @param claims What the caller's token or proxy would assert. For a key, the tenant chooses among those with its id.
 * @throws SetupError if nobody could be that caller.
 */
export function callerNamed(name: string, claims: Claims, auth: AuthSettings): Caller {
  const [, kind = name, rest = ''] = /^(\w+):(.*)$/.exec(name) ?? [];
  if (name !== ANONYMOUS.id && !principal.safeParse(name).success) {
    const hint = didYouMean(
      `key:${name}`,
      auth.apiKeys.map(({ id }) => `key:${id}`),
    );
    throw new SetupError(`${quote(name)} is not a caller. Write ${CALLER_FORMS}.${hint}`);
  }
  const claimed = { id: name, claims: {}, ...claims };
  if (kind === 'group') return { ...claimed, groups: [...new Set([rest, ...claims.groups])] };
  if (kind === 'scope') return { ...claimed, scopes: [...new Set([rest, ...claims.scopes])] };
  if (kind === 'proxy') return withAllowedClaims(claimed, auth.proxy ?? notConfigured('proxy'));
  if (kind === 'jwt')
    return withAllowedClaims(claimed, findById(auth.jwt, rest.replace(/\/.*/, ''), 'auth.jwt'));

  if (claims.groups.length > 0 || claims.scopes.length > 0 || Object.keys(claimed.claims).length > 0) {
    throw new SetupError(
      `The configuration alone gives ${name} groups, scopes and claims. Leave out --group, --scope and --claim.`,
    );
  }
  const { tenant } = claims;
  if (kind === 'key') {
    const chosen = tenant ?? tenantOfKey(rest, auth);
    const keys = auth.apiKeys.filter((key) => key.tenant === chosen);
    return keyCaller(findById(keys, rest, `auth.apiKeys${tenant === undefined ? '' : ` for ${tenant}`}`));
  }
  if (tenant !== undefined)
    throw new SetupError(`The configuration alone gives ${name} a tenant. Leave out --tenant.`);
  if (kind === 'did') return didCaller(name, auth.did ?? notConfigured('did'));
  if (name === LOCAL.id) return LOCAL;
  if (name === ANONYMOUS.id || name === 'anyone') return ANONYMOUS;
  return claimed;
}

/** The tenant that a key's id alone stands for. A guess among several would act on the wrong customer's data. */
function tenantOfKey(id: string, { apiKeys }: AuthSettings): string | undefined {
  const tenants = [...new Set(apiKeys.filter((key) => key.id === id).map(({ tenant }) => tenant))];
  if (tenants.includes(undefined)) return undefined;
  if (tenants.length <= 1) return findById(apiKeys, id, 'auth.apiKeys').tenant;
  throw new SetupError(
    `Several tenants have a key:${id}: ${tenants.join(', ')}. Name the tenant too, as with --tenant, or { id, tenant, groups } in code.`,
  );
}

/** Of several keys with one id, the last is assumed to be the newest. */
function findById<T extends { readonly id: string }>(
  entries: readonly T[],
  wanted: string,
  setting: string,
): T {
  const found = entries.findLast(({ id }) => id === wanted);
  if (found) return found;
  const hint = didYouMean(
    wanted,
    entries.map(({ id }) => id),
  );
  throw new SetupError(`Nothing in ${setting} has the id ${quote(wanted)}.${hint}`);
}

function notConfigured(kind: string): never {
  throw new SetupError(`The configuration has no auth.${kind}, so there is no such caller.`);
}
