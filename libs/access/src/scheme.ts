import type { FastifyReply, FastifyRequest } from 'fastify';
import { TercetError, type Caller, type Log, type Secrets, type Store } from '#core';
import type { Outbound } from '#outbound';
import type { ProtectedResource } from './jwt/resource.js';

/** What a scheme may need of the deployment. */
export interface SchemeParts {
  readonly publicUrl: string;
  readonly store: Store;
  readonly secrets: Secrets;
  readonly outbound: Outbound;
  readonly log: Log;
}

/** One kind of credential. */
export interface Scheme {
  /**
   * The caller, or nothing if the request has no credential that this scheme knows.
   * For one that is certainly its own and wrong, it may set a challenge on the reply and throw a `TercetError`.
   * Returning the same object for the same caller lets the whitelist reuse its work.
   */
  identify(request: FastifyRequest, reply: FastifyReply): Caller | undefined | Promise<Caller | undefined>;

  /** Adds what a request without credentials should be told of this scheme. */
  challenge?(request: FastifyRequest, reply: FastifyReply): void;

  /** Called after a reload with each scheme that was in use, to take over what is still good of its state. */
  inherit?(previous: Scheme): void;

  /** What OAuth clients are told, if this scheme takes their tokens. */
  readonly resource?: ProtectedResource;
}

/** A genuine credential that is out of date. Its holder needs the 401 to renew it, so it counts as no failure. */
export class Lapsed extends TercetError {
  constructor(message: string) {
    super('unauthenticated', message);
  }
}
