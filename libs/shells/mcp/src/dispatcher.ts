import type { IncomingHttpHeaders } from 'node:http';
import { z } from 'zod';
import { checkBatch, compiled, encodeJson, isObject, rpcResult, TercetError } from 'tercet/shell';
import type { Json, JsonObject } from 'tercet/shell';
import { forwardClientResponse } from './calls/questions.js';
import { envelope, legacyMeta, modernMeta, NAME_PARAMS, type McpRequest } from './envelope.js';
import { ChunkedResult, parseParams, type Method, type Methods, type Result } from './method.js';
import { DEFAULT_VERSION, LEGACY_VERSIONS, META, MODERN_VERSION, type Era } from './protocol.js';
import { forwardCancellation, RequestContext } from './request-context.js';
import { describeServer, type ServerState } from './server.js';
import { ACCEPTED, bodyText, channelInBatch, type Channel, type McpResponse } from './transport/channel.js';

/**
 * Routes each message to its method, and encodes the result. A well-formed request goes there directly.
 * Anything else goes through the SDK, which decides whether to accept it and which error to report.
 */
export class Dispatcher {
  private readonly methods: ReadonlyMap<unknown, Method>;
  /** The `_meta` of every 2026 result. */
  private readonly modernResultMeta: object;
  /** The members that every 2026 result ends with, and its closing brace. */
  private readonly modernResultEnd: string;

  constructor(
    private readonly server: ServerState,
    methods: Methods,
  ) {
    this.methods = new Map(Object.entries(methods));
    this.modernResultMeta = { [META.serverInfo]: describeServer(server, 'modern').serverInfo };
    this.modernResultEnd = JSON.stringify({ resultType: 'complete', _meta: this.modernResultMeta }).slice(1);
  }

  /** @throws TercetError if a batch is refused as a whole. */
  dispatch(body: Json, channel: Channel): Promise<McpResponse> {
    return Array.isArray(body) ? this.dispatchBatch(body, channel) : this.dispatchOne(body, channel);
  }

  private dispatchOne(message: Json, channel: Channel): Promise<McpResponse> {
    if (!isObject(message)) return this.dispatchViaSdk(message, undefined, channel);
    const era = this.server.settings.direct ? eraIfWellFormed(message, channel.headers) : undefined;
    if (message.id === undefined || message.method === undefined)
      return this.acceptNonRequest(message, era !== undefined, channel);

    const method = this.methods.get(message.method);
    if (era && method && (method.era ?? era) === era) {
      const params = compiled(method.params).safeParse(message.params ?? {});
      if (params.success) return this.run(method, params.data, this.contextFor(message, channel));
    }
    return this.dispatchViaSdk(message, method, channel);
  }

  private contextFor(request: Json, channel: Channel): RequestContext {
    return new RequestContext(this.server, request as unknown as McpRequest, channel);
  }

  private async run(method: Method, params: unknown, context: RequestContext): Promise<McpResponse> {
    try {
      const result = await method.handle(params, context);
      return context.canceled ? ACCEPTED : { body: this.encode(result, context) };
    } catch (thrown) {
      return context.errorResponse(thrown);
    }
  }

  private encode(result: Result, { id, modern }: RequestContext): McpResponse['body'] {
    if (typeof result === 'string')
      return rpcResult(id, modern ? `${result.slice(0, -1)},${this.modernResultEnd}` : result);
    if (result instanceof ChunkedResult)
      return [rpcResult(id, '').slice(0, -1), ...result.chunks, modern ? `,${this.modernResultEnd}}` : '}}'];
    const meta = modern && { _meta: { ...result._meta, ...this.modernResultMeta } };
    return rpcResult(id, encodeJson(meta ? { resultType: 'complete', ...result, ...meta } : result));
  }

  /** Acts on a notification, or on the client's response to a question. */
  private async acceptNonRequest(
    message: JsonObject,
    isWellFormed: boolean,
    channel: Channel,
  ): Promise<McpResponse> {
    const response = isWellFormed ? ACCEPTED : await this.dispatchViaSdk(message, undefined, channel);
    if (response.status !== ACCEPTED.status) return response;
    if (message.method === undefined) await forwardClientResponse(this.server, channel, message);
    if (message.method === 'notifications/cancelled')
      await forwardCancellation(this.server, channel, message.params);
    return response;
  }

  private async dispatchViaSdk(
    message: Json,
    method: Method | undefined,
    channel: Channel,
  ): Promise<McpResponse> {
    // The SDK is large and slow to load, and most processes never need it.
    const { serveViaSdk } = await import('./sdk.js');
    const response = await serveViaSdk(this.server, message, method, channel);
    if (response || !method) return response ?? ACCEPTED;

    // The SDK has accepted a subscription, and left it to us to serve.
    const context = this.contextFor(message, channel);
    try {
      return await this.run(method, parseParams(method, message as unknown as McpRequest), context);
    } catch (thrown) {
      return context.errorResponse(thrown);
    }
  }

  private async dispatchBatch(batch: readonly Json[], channel: Channel): Promise<McpResponse> {
    checkBatch(batch, this.server.site.limits);
    if (channel.version > DEFAULT_VERSION || !batch.every(isBatchable)) {
      throw new TercetError(
        'invalid_request',
        `Only revision ${DEFAULT_VERSION} has batches, and they may not nest or hold "initialize". Send each request alone.`,
      );
    }
    const responses = await Promise.all(
      batch.map((message, index) => this.dispatchOne(message, channelInBatch(channel, index))),
    );
    const bodies = responses.flatMap(({ body }) => (body ? bodyText(body) : []));
    return bodies.length > 0 ? { body: `[${bodies.join()}]` } : ACCEPTED;
  }
}

const matches = (schema: z.ZodType, value: unknown) => z.validate(compiled(schema), value);

/** The era of a message whose envelope and headers are certainly valid. Nothing means that the SDK must decide. */
function eraIfWellFormed(message: JsonObject, headers?: IncomingHttpHeaders): Era | undefined {
  if (!matches(envelope, message)) return undefined;
  const params = message.params as JsonObject | undefined;
  const meta = params?._meta;
  const version = headers?.['mcp-protocol-version'] as string | undefined;

  if (!isObject(meta) || meta[META.version] === undefined) {
    const isLegacy = version === undefined || LEGACY_VERSIONS.includes(version);
    return isLegacy && matches(legacyMeta, meta) ? 'legacy' : undefined;
  }
  if (!matches(modernMeta, meta)) return undefined;
  if (!headers) return 'modern';

  const nameParam = NAME_PARAMS.get(message.method);
  const name = headers['mcp-name'];
  const headersMatch =
    version === MODERN_VERSION &&
    headers['mcp-method'] === message.method &&
    name === (nameParam && params?.[nameParam]);
  // A name that may be wrapped as =?base64?…?= is left for the SDK to decode.
  return headersMatch && !name?.includes('=?') ? 'modern' : undefined;
}

function isBatchable(message: Json): boolean {
  if (!isObject(message)) return !Array.isArray(message);
  const meta = (message.params as JsonObject | null | undefined)?._meta;
  return message.method !== 'initialize' && !(isObject(meta) && META.version in meta);
}
