import { describeSecurity, type SecurityScheme, type Site } from 'tercet/shell';
import type { CardVersion } from './card.js';

export function hasSchemes(security: Site['security']): boolean {
  return Object.keys(describeSecurity(security).securitySchemes).length > 0;
}

/** The card's fields about credentials. Before 1.0 they were OpenAPI's own. */
export function securityFields(accepted: Site['security'], version: CardVersion): object {
  if (!hasSchemes(accepted)) return {};
  const { securitySchemes, security } = describeSecurity(accepted);
  if (version === '0.3') return { securitySchemes, security };
  return {
    securitySchemes: Object.fromEntries(
      Object.entries(securitySchemes).map(([name, scheme]) => [name, schemeIn10(scheme)]),
    ),
    securityRequirements: security.map((requirement) => {
      const [name] = Object.keys(requirement);
      return name === undefined ? {} : { schemes: { [name]: { list: [] } } };
    }),
  };
}

function schemeIn10(given: SecurityScheme): object {
  const { description } = given;
  return given.type === 'http'
    ? { httpAuthSecurityScheme: { scheme: given.scheme, bearerFormat: given.bearerFormat, description } }
    : { apiKeySecurityScheme: { location: given.in, name: given.name, description } };
}
