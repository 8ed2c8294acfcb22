import type { ExecutionContext } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Caller } from '#core';

/**
 * Who may reach a route. `caller` needs credentials unless the whitelist names `anyone`; `public` needs none, but
 * refuses wrong ones; `probe` is for machines that send none, and is not checked at all.
 */
export type Access = 'caller' | 'public' | 'probe';

declare module 'fastify' {
  interface FastifyRequest {
    /** Set by `CallerGuard`. */
    caller: Caller | null;
  }

  interface FastifyContextConfig {
    access?: Access;
    /** The route's own path, without the prefix of `publicUrl`. */
    path?: string;
  }
}

export function requestOf(context: ExecutionContext): FastifyRequest {
  return context.getArgByIndex<FastifyRequest>(0);
}

export function replyOf(context: ExecutionContext): FastifyReply {
  return context.getArgByIndex<FastifyReply>(1);
}

const BEARER = /^bearer +/i;

export function bearerToken({ headers: { authorization = '' } }: FastifyRequest): string | undefined {
  const scheme = BEARER.exec(authorization)?.[0];
  return scheme && authorization.slice(scheme.length);
}
