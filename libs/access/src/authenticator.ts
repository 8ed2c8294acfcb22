import type { FastifyReply, FastifyRequest } from 'fastify';
import { ANONYMOUS, TercetError, type Caller } from '#core';
import type { Scheme, SchemeParts } from './scheme.js';
import { schemesFor, type AuthSettings, type Security } from './schemes.js';

const CREDENTIAL_HEADERS = ['authorization', 'x-api-key', 'signature-input'];

/** Turns credentials of any kind into a caller. */
export class Authenticator {
  readonly security: Security;
  private readonly schemes: readonly Scheme[];

  constructor(settings: AuthSettings, parts: SchemeParts) {
    const { schemes, security } = schemesFor(settings, parts);
    this.schemes = schemes;
    this.security = security;
  }

  /** Anonymous only if no credentials were sent. It returns a promise only where a scheme does. */
  identify(request: FastifyRequest, reply: FastifyReply, schemes = this.schemes): Caller | Promise<Caller> {
    for (const [index, scheme] of schemes.entries()) {
      const found = scheme.identify(request, reply);
      if (found instanceof Promise) {
        return found.then((caller) => caller ?? this.identify(request, reply, schemes.slice(index + 1)));
      }
      if (found) return found;
    }
    if (!CREDENTIAL_HEADERS.some((name) => name in request.headers)) return ANONYMOUS;
    void reply.header('www-authenticate', 'Bearer error="invalid_token"');
    throw new TercetError('unauthenticated', 'The credentials are not valid.');
  }

  /** Sets the challenge for a request that sent no credentials, and returns the error to throw. */
  demand(request: FastifyRequest, reply: FastifyReply): TercetError {
    void reply.header('www-authenticate', 'Bearer');
    for (const scheme of this.schemes) scheme.challenge?.(request, reply);
    return new TercetError(
      'unauthenticated',
      'Send credentials, as "Authorization: Bearer <key>" or "X-API-Key".',
    );
  }
}
