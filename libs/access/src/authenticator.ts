import { isDeepStrictEqual } from 'node:util';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { ANONYMOUS, authenticatedId, ON_BEHALF_OF, principalsOf, TercetError, type Caller } from '#core';
import { gatewayOf, Statements } from './gateways.js';
import type { ProtectedResource } from './jwt/resource.js';
import { ExpiredCredentialError, type Scheme, type SchemeDependencies } from './scheme.js';
import {
  callerUnder,
  createSchemes,
  CREDENTIAL_HEADERS,
  securityOf,
  type AuthSettings,
  type Security,
} from './schemes.js';
import { hasTenants } from './tenants.js';

declare module 'fastify' {
  interface FastifyRequest {
    /** Set by `CallerGuard`. */
    caller: Caller | null;
    /** Set by a scheme whose credentials expire. A stream that the request opens ends at that time. */
    credentialExpiresAt: number | null;
  }

  interface FastifyReply {
    /** Reads the request's body if it is `null`, which means too large to be read before its caller is known. */
    readBody(caller: Caller): Promise<Uint8Array>;
  }

  interface FastifyContextConfig {
    /** The route's own path, without the prefix of `publicUrl`. */
    path?: string;
  }
}

/** The ids of callers that `addScheme` let in and no settings describe. Their tasks may reach any gateway of a test. */
const madeUpIds = new Set<string>();

/** Turns credentials of any kind into a caller. */
export class Authenticator {
  security: Security;
  hasTenants: boolean;
  private schemes: Scheme[];
  private readonly statements: Statements;
  private readonly streams = new Set<FastifyReply>();
  /** When the settings were loaded, by the store's clock. Absent in a process that was never given any credential. */
  private loadedAt?: number;

  constructor(
    private settings: AuthSettings,
    private readonly dependencies: SchemeDependencies,
  ) {
    this.schemes = createSchemes(settings, dependencies);
    this.statements = new Statements(dependencies);
    this.security = securityOf(settings);
    this.hasTenants = hasTenants(settings);
    if (this.schemes.length > 0) this.loadedAt = dependencies.store.now();
  }

  get resource(): ProtectedResource | undefined {
    return this.schemes.find(({ resource }) => resource)?.resource;
  }

  /** Returns the anonymous caller only if no credentials were sent, and a promise only if a scheme does. */
  identify(request: FastifyRequest, reply: FastifyReply): Caller | Promise<Caller> {
    const found = trySchemes(this.schemes, request, reply);
    const { host, [ON_BEHALF_OF.header]: statement } = request.headers;
    if (statement === undefined) return found;
    return Promise.resolve(found).then((caller) =>
      this.statements.apply(String(statement), caller, this.settings.gateways, host),
    );
  }

  /**
   * What today's credentials make of a caller who was admitted at some time. Nothing means that they are revoked.
   * Settings from before that time prove nothing: another replica may have been given a new key first.
   */
  readonly currentCaller = (caller: Caller, admittedAt: number): Caller | undefined => {
    const isKnown =
      this.loadedAt !== undefined && this.loadedAt >= admittedAt && !madeUpIds.has(authenticatedId(caller));
    return isKnown ? callerUnder(this.settings, caller) : caller;
  };

  /** Applies new settings from the next request on, and closes the open streams that they would have refused. */
  configure(settings: AuthSettings): void {
    const schemes = createSchemes(settings, this.dependencies);
    for (const scheme of schemes) for (const previous of this.schemes) scheme.inherit?.(previous);
    if (schemes.length > 0 || this.loadedAt !== undefined) this.loadedAt = this.dependencies.store.now();
    this.settings = settings;
    this.schemes = schemes;
    this.security = securityOf(settings);
    this.hasTenants = hasTenants(settings);
    for (const reply of this.streams)
      void this.isStillAllowed(reply).then((allowed) => allowed || reply.raw.destroy());
  }

  /** Registers a reply that stays open, so that `configure` checks its credentials again. */
  watch(reply: FastifyReply): void {
    if (reply.raw.closed) return;
    this.streams.add(reply);
    reply.raw.once('close', () => this.streams.delete(reply));
  }

  /** Accepts more callers, ahead of the schemes and until the next `configure`. Tests use it to call as anyone. */
  addScheme({ identify }: { identify: (request: FastifyRequest) => Caller | undefined }): void {
    this.schemes.unshift({
      identify: (request) => {
        const caller = identify(request);
        if (caller && !isDeepStrictEqual(callerUnder(this.settings, caller), caller))
          madeUpIds.add(authenticatedId(caller));
        return caller;
      },
    });
  }

  /** Sets the challenge for credentials that were refused, unless their scheme has set its own. */
  challengeInvalid(request: FastifyRequest, reply: FastifyReply): void {
    if (!reply.hasHeader('www-authenticate'))
      this.setBearerChallenge(request, reply, ['error="invalid_token"']);
  }

  /** Sets the challenges for a request that sent no credentials. */
  challengeMissing(request: FastifyRequest, reply: FastifyReply): void {
    this.setBearerChallenge(request, reply, []);
    for (const scheme of this.schemes) scheme.challenge?.(request, reply);
  }

  /** https://www.rfc-editor.org/rfc/rfc6750#section-3 and https://www.rfc-editor.org/rfc/rfc9728#section-5.1 */
  private setBearerChallenge(request: FastifyRequest, reply: FastifyReply, parameters: string[]): void {
    const metadata = this.resource?.metadataUrl(request.routeOptions.config.path);
    if (metadata) parameters.push(`resource_metadata="${metadata}"`);
    void reply.header('www-authenticate', `Bearer ${parameters.join(', ')}`.trimEnd());
  }

  /** Whether a stream's credentials still give the id, tenant and claims, and all the groups and scopes, that it was opened with. */
  private async isStillAllowed(reply: FastifyReply): Promise<boolean> {
    const { request } = reply;
    const before = request.caller ?? ANONYMOUS;
    if (before.onBehalfOf && !gatewayOf(before, this.settings.gateways)) return false;
    try {
      const [rechecked] = this.schemes.flatMap((scheme) => scheme.recheck?.(before) ?? []);
      const now = rechecked ?? (await trySchemes(this.schemes, request, reply));
      const names = new Set(principalsOf(now));
      const isSame = now.tenant === before.tenant && isDeepStrictEqual(now.claims, before.claims);
      return isSame && principalsOf(before).every((name) => names.has(name));
    } catch (error) {
      // An expired token or an issuer's outage does not mean that the operator has revoked the caller's access.
      return (
        error instanceof ExpiredCredentialError ||
        (error instanceof TercetError && error.code === 'unavailable')
      );
    }
  }
}

function trySchemes(
  schemes: readonly Scheme[],
  request: FastifyRequest,
  reply: FastifyReply,
): Caller | Promise<Caller> {
  const bearer = bearerToken(request);
  for (const scheme of schemes) {
    const found = scheme.identify(request, reply, bearer);
    if (found instanceof Promise) {
      const rest = schemes.slice(schemes.indexOf(scheme) + 1);
      return found.then((caller) => caller ?? trySchemes(rest, request, reply));
    }
    if (found) return found;
  }
  if (!CREDENTIAL_HEADERS.some((name) => name in request.headers)) return ANONYMOUS;
  throw new TercetError('unauthenticated', 'The credentials are not valid.');
}

const BEARER = /^bearer +/i;

export function bearerToken({ headers: { authorization } }: FastifyRequest): string | undefined {
  const prefix = authorization && BEARER.exec(authorization)?.[0];
  return prefix ? authorization.slice(prefix.length) : undefined;
}
