import { z } from 'zod';
import { apiKeys, apiKeySettings } from './api-keys.js';
import { dids, didSettings } from './did/index.js';
import { JwtScheme } from './jwt/scheme.js';
import { jwtSettings } from './jwt/settings.js';
import { proxyIdentity, proxySettings } from './proxy-identity.js';
import type { Scheme, SchemeParts } from './scheme.js';

export const authSettings = z
  .strictObject({
    apiKeys: apiKeySettings,
    jwt: jwtSettings,
    did: didSettings.optional(),
    proxy: proxySettings,
  })
  .prefault({});

export type AuthSettings = z.output<typeof authSettings>;

/** Which credentials are accepted, for the cards and descriptions that must say so. */
export interface Security {
  readonly apiKeys: boolean;
  /** The issuers of accepted JWTs. */
  readonly issuers: readonly string[];
  readonly did: boolean;
}

/** Every kind of credential that the settings turn on, in the order in which they are tried. */
export function schemesFor(
  settings: AuthSettings,
  parts: SchemeParts,
): { schemes: Scheme[]; security: Security } {
  return {
    schemes: [
      ...(settings.proxy ? [proxyIdentity(settings.proxy)] : []),
      apiKeys(settings.apiKeys),
      ...(settings.did ? [dids(settings.did, parts)] : []),
      ...(settings.jwt.length > 0 ? [new JwtScheme(settings.jwt, parts)] : []),
    ],
    security: {
      apiKeys: settings.apiKeys.length > 0,
      issuers: settings.jwt.map(({ issuer }) => issuer),
      did: settings.did !== undefined,
    },
  };
}
