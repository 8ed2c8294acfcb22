import type { Site } from 'tercet/shell';

type Scheme = { description: string } & ({ scheme: 'Bearer'; bearerFormat?: string } | { header: string });

/** The ways in which a caller can say who it is. Any one will do. */
function schemesOf({ apiKeys, issuers, did }: Site['security']): Record<string, Scheme> {
  const schemes: Record<string, Scheme> = {};
  if (apiKeys) {
    schemes.bearer = { scheme: 'Bearer', description: 'An API key.' };
    schemes.apiKey = { header: 'X-API-Key', description: 'An API key.' };
  }
  if (issuers.length > 0) {
    schemes.jwt = {
      scheme: 'Bearer',
      bearerFormat: 'JWT',
      description: `A JWT from ${issuers.join(' or ')}.`,
    };
  }
  if (did) {
    // A2A has no scheme for signed requests, so this names the header that carries one.
    const description = "An HTTP message signature (RFC 9421) by a key in the caller's DID document.";
    schemes.did = { header: 'Signature', description };
  }
  return schemes;
}

export function hasSchemes(security: Site['security']): boolean {
  return Object.keys(schemesOf(security)).length > 0;
}

/** The card's fields about credentials. An empty requirement says that a caller may come without any. */
export function securityFields(security: Site['security'], version: '1.0' | '0.3'): object {
  const schemes = Object.entries(schemesOf(security));
  if (schemes.length === 0) return {};
  const write = version === '1.0' ? schemeIn10 : schemeIn03;
  const securitySchemes = Object.fromEntries(schemes.map(([name, scheme]) => [name, write(scheme)]));
  const none = security.admitsAnyone ? [{}] : [];
  if (version === '0.3')
    return { securitySchemes, security: [...schemes.map(([name]) => ({ [name]: [] })), ...none] };
  const requirements = schemes.map(([name]) => ({ schemes: { [name]: { list: [] } } }));
  return { securitySchemes, securityRequirements: [...requirements, ...none] };
}

function schemeIn10(scheme: Scheme): object {
  if ('scheme' in scheme) return { httpAuthSecurityScheme: scheme };
  return {
    apiKeySecurityScheme: { location: 'header', name: scheme.header, description: scheme.description },
  };
}

function schemeIn03(scheme: Scheme): object {
  if ('scheme' in scheme) return { type: 'http', ...scheme };
  return { type: 'apiKey', in: 'header', name: scheme.header, description: scheme.description };
}
