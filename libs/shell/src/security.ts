import type { Site } from './site.js';

/** https://spec.openapis.org/oas/v3.1.1#security-scheme-object */
export type SecurityScheme = { description: string } & (
  { type: 'http'; scheme: 'Bearer'; bearerFormat?: string } | { type: 'apiKey'; in: 'header'; name: string }
);

export interface SecurityDescription {
  readonly securitySchemes: Record<string, SecurityScheme>;
  /** Any one will do. An empty one says that a caller may come without credentials. */
  readonly security: Record<string, []>[];
}

/** The ways in which a caller can say who it is, in OpenAPI's terms, which other protocols have borrowed. */
export function describeSecurity({
  apiKeys,
  issuers,
  did,
  admitsAnyone,
}: Site['security']): SecurityDescription {
  const schemes: Record<string, SecurityScheme> = {};
  if (apiKeys) {
    schemes.bearer = { type: 'http', scheme: 'Bearer', description: 'An API key.' };
    schemes.apiKey = { type: 'apiKey', in: 'header', name: 'X-API-Key', description: 'An API key.' };
  }
  if (issuers.length > 0) {
    const description = `A JWT from ${issuers.join(' or ')}.`;
    schemes.jwt = { type: 'http', scheme: 'Bearer', bearerFormat: 'JWT', description };
  }
  if (did) {
    // There is no scheme for signed requests, so this names the header that carries one.
    const description = "An HTTP message signature (RFC 9421) by a key in the caller's DID document.";
    schemes.did = { type: 'apiKey', in: 'header', name: 'Signature', description };
  }
  const security = Object.keys(schemes).map((name): Record<string, []> => ({ [name]: [] }));
  return { securitySchemes: schemes, security: admitsAnyone ? [...security, {}] : security };
}
