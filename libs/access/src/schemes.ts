import { z } from 'zod';
import { apiKeys, apiKeySettings } from './api-keys.js';
import type { Scheme, SchemeParts } from './scheme.js';

export const authSettings = z.strictObject({ apiKeys: apiKeySettings }).prefault({});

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
  _parts: SchemeParts,
): { schemes: Scheme[]; security: Security } {
  return {
    schemes: [apiKeys(settings.apiKeys)],
    security: { apiKeys: settings.apiKeys.length > 0, issuers: [], did: false },
  };
}
