import type { CanActivate, ExecutionContext } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { isAnonymous, TercetError, type Caller, type Log, type Rate } from '#core';
import { mayBeGuess } from './api-keys.js';
import type { Authenticator } from './authenticator.js';
import { FailureLimit } from './failure-limit.js';
import { replyOf, requestOf } from './request.js';
import { Lapsed } from './scheme.js';

/** Read for each request, as both can change while the server runs. */
export interface Admission {
  readonly authenticator: Authenticator;
  readonly admitsAnyone: boolean;
}

/** Decides who is calling, on every route of every shell. */
export class CallerGuard implements CanActivate {
  private readonly failures: FailureLimit;

  constructor(
    private readonly admission: Admission,
    failedAuth: Rate,
    log: Log,
  ) {
    this.failures = new FailureLimit(failedAuth, log);
  }

  canActivate(context: ExecutionContext): boolean | Promise<boolean> {
    const request = requestOf(context);
    const reply = replyOf(context);
    if (request.routeOptions.config.access === 'probe') return true;
    if (this.failures.isPausing && mayBeGuess(request))
      return this.failures.inTurn(request.ip, () => this.check(request, reply));
    return this.check(request, reply);
  }

  private check(request: FastifyRequest, reply: FastifyReply): true | Promise<true> {
    let caller;
    try {
      caller = this.admission.authenticator.identify(request, reply);
    } catch (error) {
      this.refuse(request, reply, error);
    }
    if (!(caller instanceof Promise)) return this.admit(request, reply, caller);
    return caller.then(
      (known) => this.admit(request, reply, known),
      (error: unknown) => this.refuse(request, reply, error),
    );
  }

  private admit(request: FastifyRequest, reply: FastifyReply, caller: Caller): true {
    if (
      isAnonymous(caller) &&
      request.routeOptions.config.access !== 'public' &&
      !this.admission.admitsAnyone
    ) {
      throw this.admission.authenticator.demand(request, reply);
    }
    request.caller = caller;
    return true;
  }

  private refuse(request: FastifyRequest, reply: FastifyReply, error: unknown): never {
    if (!(error instanceof TercetError) || error.code !== 'unauthenticated') throw error;
    this.admission.authenticator.reject(request, reply);
    if (error instanceof Lapsed) throw error;
    throw this.failures.count(request.ip, mayBeGuess(request)) ?? error;
  }
}
