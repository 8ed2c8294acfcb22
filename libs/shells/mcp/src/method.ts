import type { z } from 'zod';
import type { Turn } from './turn.js';

/** A result. One that is already encoded is complete, and has no `_meta`. */
export type Result =
  string | { readonly resultType?: string; readonly _meta?: object; [member: string]: unknown };

/** One MCP method. It is written once, and reached directly or through the SDK. */
export interface Method<Params = unknown> {
  /** For a method that only one era has. */
  readonly only?: 'legacy' | 'modern';
  readonly params: z.ZodType<Params>;
  answer(params: Params, turn: Turn): Result | Promise<Result>;
}

export type Methods = Readonly<Record<string, Method>>;

export function method<Params>(definition: Method<Params>): Method {
  return definition;
}
