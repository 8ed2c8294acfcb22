import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Caller, Log, Secrets, Store } from '#core';
import type { Outbound } from '#outbound';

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
}
