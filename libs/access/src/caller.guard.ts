import type { CanActivate, ExecutionContext } from '@nestjs/common';
import { isAnonymous, type Caller } from '#core';
import type { Authenticator } from './authenticator.js';
import { replyOf, requestOf } from './request.js';

/** Read for each request, as both can change while the server runs. */
export interface Admission {
  readonly authenticator: Authenticator;
  readonly admitsAnyone: boolean;
}

/** Decides who is calling, on every route of every shell. */
export class CallerGuard implements CanActivate {
  constructor(private readonly admission: Admission) {}

  canActivate(context: ExecutionContext): boolean | Promise<boolean> {
    const request = requestOf(context);
    if (request.routeOptions.config.access === 'probe') return true;
    const caller = this.admission.authenticator.identify(request, replyOf(context));
    return caller instanceof Promise
      ? caller.then((known) => this.admit(context, known))
      : this.admit(context, caller);
  }

  private admit(context: ExecutionContext, caller: Caller): true {
    const request = requestOf(context);
    if (
      isAnonymous(caller) &&
      request.routeOptions.config.access !== 'public' &&
      !this.admission.admitsAnyone
    ) {
      throw this.admission.authenticator.demand(request, replyOf(context));
    }
    request.caller = caller;
    return true;
  }
}
