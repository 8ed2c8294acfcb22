import type { FastifyReply, FastifyRequest } from 'fastify';
import { ANONYMOUS, principalsOf, TercetError, type Caller } from '#core';
import { agentOf } from './did/index.js';
import type { ProtectedResource } from './jwt/resource.js';
import { Lapsed, type Scheme, type SchemeParts } from './scheme.js';
import { schemesFor, type AuthSettings, type Security } from './schemes.js';

const CREDENTIAL_HEADERS = ['authorization', 'x-api-key', 'signature-input'];

/** Turns credentials of any kind into a caller. */
export class Authenticator {
  private current: ReturnType<typeof schemesFor>;
  private readonly streams = new Set<FastifyReply>();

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

  /** Takes effect from the next request on, and cuts the streams that it would not have let open. */
  configure(settings: AuthSettings): void {
    const next = schemesFor(settings, this.parts);
    for (const scheme of next.schemes) for (const old of this.current.schemes) scheme.inherit?.(old);
    this.current = next;
    for (const reply of this.streams)
      void this.stands(reply, settings).then((stands) => stands || reply.raw.destroy());
  }

  /** Holds a reply that stays open to whatever settings come later. */
  watch(reply: FastifyReply): void {
    if (reply.raw.closed) return;
    this.streams.add(reply);
    reply.raw.once('close', () => this.streams.delete(reply));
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

  /** Whether a request's credentials still make it all that it was. */
  private async stands(reply: FastifyReply, { did }: AuthSettings): Promise<boolean> {
    const { request } = reply;
    const was = request.caller ?? ANONYMOUS;
    try {
      // A signature is taken only once.
      const now = was.id.startsWith('did:') ? agentOf(was.id, did) : await this.identify(request, reply);
      const has = new Set(now && principalsOf(now));
      return principalsOf(was).every((name) => has.has(name));
    } catch (error) {
      // Neither the passing of time nor an issuer's outage is the operator's word against the caller.
      return error instanceof Lapsed || (error instanceof TercetError && error.code === 'unavailable');
    }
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
  for (const scheme of schemes) {
    const found = scheme.identify(request, reply);
    if (found instanceof Promise) {
      const rest = schemes.slice(schemes.indexOf(scheme) + 1);
      return found.then((caller) => caller ?? firstToKnow(rest, request, reply));
    }
    if (found) return found;
  }
  if (!CREDENTIAL_HEADERS.some((name) => name in request.headers)) return ANONYMOUS;
  throw new TercetError('unauthenticated', 'The credentials are not valid.');
}
