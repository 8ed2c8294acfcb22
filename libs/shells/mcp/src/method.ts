import type { z } from 'zod';
import { checked, decodeJson, encodeJson, type BodyChunks, type JsonObject } from 'tercet/shell';
import type { McpRequest } from './envelope.js';
import type { Era } from './protocol.js';
import type { RequestContext } from './request-context.js';

/** One MCP method. The dispatcher calls it directly or through the SDK. */
export interface Method<Params = unknown> {
  /** Set if only one era has the method. */
  readonly era?: Era;
  readonly params: z.ZodType<Params>;
  handle(params: Params, context: RequestContext): Result | Promise<Result>;
}

export type Methods = Readonly<Record<string, Method>>;

/** Infers the type of the handler's parameters from their schema. */
export function defineMethod<Params>(method: Method<Params>): Method {
  return method;
}

/** @throws TercetError `invalid_input` */
export function parseParams({ params }: Method, request: McpRequest): unknown {
  return checked(params, request.params, `params for ${request.method}`);
}

/**
 * What a method returns. A string is JSON that is already encoded. The dispatcher appends members to an encoded
 * result, so that must be a non-empty object with no `resultType` and no `_meta`.
 */
export type Result = ObjectResult | ChunkedResult | string;

export interface ObjectResult {
  readonly resultType?: string;
  readonly _meta?: object;
  readonly [member: string]: unknown;
}

/** A large encoded result. It is sent chunk by chunk, since joining the chunks would copy them. */
export class ChunkedResult {
  /** @param chunks A JSON object without its closing brace. */
  constructor(readonly chunks: BodyChunks) {}
}

export function decodeResult(result: Result): JsonObject {
  if (result instanceof ChunkedResult) return decodeResult(`${result.chunks.join('')}}`);
  return decodeJson(typeof result === 'string' ? result : encodeJson(result)) as JsonObject;
}
