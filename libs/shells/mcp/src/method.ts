import type { z } from 'zod';
import { checked } from 'tercet/shell';
import type { Request } from './envelope.js';
import type { Turn } from './turn.js';

export interface ObjectResult {
  readonly resultType?: string;
  readonly _meta?: object;
  readonly [member: string]: unknown;
}

/** A large result that is sent many times, and so is kept as bytes. */
export class Page {
  /**
   * @param bytes A JSON object without its closing brace.
   * @param more Further members, each after a comma.
   */
  constructor(
    readonly bytes: Buffer,
    readonly more = '',
  ) {}

  toString(): string {
    return `${this.bytes.toString()}${this.more}}`;
  }
}

/** A result that is already encoded is complete, is not empty, and has no `_meta`. */
export type Result = ObjectResult | Page | string;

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

/** @throws TercetError `invalid_input` */
export function paramsFor({ params }: Method, request: Request): unknown {
  return checked(params, request.params, `params for ${request.method}`);
}
