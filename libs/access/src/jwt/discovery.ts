import type { JSONWebKeySet } from 'jose';
import { z } from 'zod';
import { messageOf, quote } from '#core';
import type { Outbound } from '#outbound';
import type { IssuerSettings } from './settings.js';

const TIMEOUT = 3000;

const serverMetadata = z.looseObject({ issuer: z.string(), jwks_uri: z.url({ protocol: /^https?$/ }) });
const keySet = z.object({ keys: z.array(z.looseObject({ kty: z.string() })) });

export type KeyLocation = Pick<IssuerSettings, 'issuer' | 'jwksUri'>;

/** An issuer's public keys, as they are now. Its errors are written for the operator. */
export async function fetchKeys(
  { issuer, jwksUri }: KeyLocation,
  outbound: Outbound,
): Promise<JSONWebKeySet> {
  const url = jwksUri ?? (await discover(issuer, outbound)).jwks_uri;
  const keys = keySet.safeParse(await getJson(url, outbound));
  if (!keys.success) throw new Error(`${url} has no JSON Web Key Set.`);
  return keys.data;
}

/** An issuer's metadata. Its errors are written for the operator. */
export async function discover(issuer: string, outbound: Outbound): Promise<z.output<typeof serverMetadata>> {
  const { origin, pathname, protocol } = new URL(issuer);
  const path = pathname.replace(/\/$/, '');
  const places = [
    // https://openid.net/specs/openid-connect-discovery-1_0.html#ProviderConfig
    `${origin}${path}/.well-known/openid-configuration`,
    // https://www.rfc-editor.org/rfc/rfc8414#section-3.1
    `${origin}/.well-known/oauth-authorization-server${path}`,
  ];
  for (const place of places) {
    const { data } = serverMetadata.safeParse(await getJson(place, outbound));
    if (!data) continue;
    if (data.issuer !== issuer) {
      throw new Error(`${place} is for the issuer ${quote(data.issuer)}. Write "issuer" exactly so.`);
    }
    if (protocol === 'https:' && new URL(data.jwks_uri).protocol !== 'https:') {
      throw new Error(`${place} has its keys at an address without TLS. Name a safe one in "jwksUri".`);
    }
    return data;
  }
  throw new Error(`There is no metadata at ${places.join(' or ')}. Correct "issuer", or set "jwksUri".`);
}

/** Nothing, if the server says that there is no such document. */
async function getJson(url: string, outbound: Outbound): Promise<unknown> {
  try {
    const response = await outbound.trusted(url, {
      headers: { accept: 'application/json' },
      timeout: TIMEOUT,
    });
    const body = await response.text();
    if (response.status >= 500 || response.status === 429) throw new Error(`It answered ${response.status}.`);
    return response.ok ? JSON.parse(body) : undefined;
  } catch (cause) {
    throw new Error(`${url}: ${messageOf(cause)}`, { cause });
  }
}
