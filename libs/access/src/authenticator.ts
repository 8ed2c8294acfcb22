import type { FastifyReply, FastifyRequest } from 'fastify';
import { ANONYMOUS, TercetError, type Caller } from '#core';
import type { ProtectedResource } from './jwt/resource.js';
import type { Scheme, SchemeParts } from './scheme.js';
import { schemesFor, type AuthSettings, type Security } from './schemes.js';

const CREDENTIAL_HEADERS = ['authorization', 'x-api-key', 'signature-input'];

/** Turns credentials of any kind into a caller. */
export class Authenticator {
  private current: ReturnType<typeof schemesFor>;

  constructor(
    settings: AuthSettings,
    private readonly parts: SchemeParts,
  ) {
    this.current = schemesFor(settings, parts);
  }

  get security(): Security {
    return this.current.security;
  }

  get resource(): ProtectedResource | undefined {
    return this.current.schemes.find(({ resource }) => resource)?.resource;
  }

  /** Takes effect from the next request on. */
  configure(settings: AuthSettings): void {
    const next = schemesFor(settings, this.parts);
    for (const scheme of next.schemes) for (const old of this.current.schemes) scheme.inherit?.(old);
    this.current = next;
  }

  /** Accepts one more kind of credential, ahead of the others, until the next `configure`. Tests use it to be anyone. */
  admit(scheme: Scheme): void {
    this.current.schemes.unshift(scheme);
  }

  /** Anonymous only if no credentials were sent. It returns a promise only where a scheme does. */
  identify(request: FastifyRequest, reply: FastifyReply): Caller | Promise<Caller> {
    return firstToKnow(this.current.schemes, request, reply);
  }

  /** Sets the challenge for credentials that were refused, unless their scheme has set its own. */
  reject(request: FastifyRequest, reply: FastifyReply): void {
    if (!reply.hasHeader('www-authenticate')) this.challenge(request, reply, ['error="invalid_token"']);
  }

  /** Sets the challenge for a request that sent no credentials, and returns the error to throw. */
  demand(request: FastifyRequest, reply: FastifyReply): TercetError {
    this.challenge(request, reply, []);
    for (const scheme of this.current.schemes) scheme.challenge?.(request, reply);
    return new TercetError(
      'unauthenticated',
      'Send credentials, as "Authorization: Bearer <key>" or "X-API-Key".',
    );
  }

  /** https://www.rfc-editor.org/rfc/rfc6750#section-3 and https://www.rfc-editor.org/rfc/rfc9728#section-5.1 */
  private challenge(request: FastifyRequest, reply: FastifyReply, parameters: string[]): void {
    const metadata = this.resource?.metadataUrl(request.routeOptions.config.path);
    if (metadata) parameters.push(`resource_metadata="${metadata}"`);
    void reply.header('www-authenticate', `Bearer ${parameters.join(', ')}`.trimEnd());
  }
}

function firstToKnow(
  schemes: readonly Scheme[],
  request: FastifyRequest,
  reply: FastifyReply,
): Caller | Promise<Caller> {
  for (const [index, scheme] of schemes.entries()) {
    const found = scheme.identify(request, reply);
    if (found instanceof Promise) {
      return found.then((caller) => caller ?? firstToKnow(schemes.slice(index + 1), request, reply));
    }
    if (found) return found;
  }
  if (!CREDENTIAL_HEADERS.some((name) => name in request.headers)) return ANONYMOUS;
  throw new TercetError('unauthenticated', 'The credentials are not valid.');
}
