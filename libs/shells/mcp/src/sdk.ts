import { createMcpHandler, isLegacyRequest, McpServer } from '@modelcontextprotocol/server';
import { WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/server';
import { z } from 'zod';
import {
  decodeJson,
  encodeJson,
  hasJsonNumber,
  isObject,
  JsonNumber,
  type Json,
  type JsonObject,
} from 'tercet/shell';
import { NAME_PARAMS, type McpRequest } from './envelope.js';
import { decodeResult, parseParams, type Method } from './method.js';
import { LEGACY_VERSIONS, META, type Era } from './protocol.js';
import { RequestContext } from './request-context.js';
import { cacheHint, describeServer, type ServerState } from './server.js';
import { ACCEPTED, type Channel, type McpResponse } from './transport/channel.js';

/**
 * Serves one message through the official SDK, which decides whether it is acceptable and how to refuse it.
 * A method's notifications go straight to the channel, so the SDK only ever responds in JSON.
 * @returns Nothing for an acceptable subscription. The SDK would serve that itself, without the whitelist or tasks.
 */
export async function serveViaSdk(
  server: ServerState,
  message: Json,
  method: Method | undefined,
  channel: Channel,
): Promise<McpResponse | undefined> {
  const request = message as unknown as McpRequest;
  // A method's error is reported in our own form: the SDK has no status for a rate limit, and gives 2025 clients
  // the 2026 code for an unknown resource.
  let ownResponse: McpResponse | undefined;
  let ownResult: JsonObject | undefined;

  async function run(accepted: Method): Promise<JsonObject> {
    const context = new RequestContext(server, request, channel);
    try {
      const result = await accepted.handle(parseParams(accepted, request), context);
      if (context.canceled) ownResponse = ACCEPTED;
      ownResult = decodeResult(result);
      return ownResult;
    } catch (thrown) {
      ownResponse = context.errorResponse(thrown);
      throw thrown;
    }
  }

  function createSdkServer(era: Era): McpServer {
    const { serverInfo, capabilities, instructions } = describeServer(server, era, channel.gateway.view);
    const mcp = new McpServer(serverInfo, {
      instructions,
      supportedProtocolVersions: [...LEGACY_VERSIONS],
      cacheHints: { 'server/discover': cacheHint(server.settings.cacheFor) },
    });
    mcp.server.registerCapabilities(capabilities);
    if (method && (method.era ?? era) === era)
      mcp.server.setRequestHandler(request.method, { params: z.unknown() }, () => run(method));
    return mcp;
  }

  const post = new Request('http://localhost/mcp', { method: 'POST', headers: sdkHeaders(message, channel) });
  const parsedBody = withShortIds(message);
  const response = (await isLegacyRequest(post, parsedBody))
    ? await serveLegacy(createSdkServer('legacy'), post, parsedBody)
    : await createMcpHandler(() => createSdkServer('modern'), { legacy: 'reject' }).fetch(post, {
        parsedBody,
      });

  if (response.headers.get('content-type') !== 'text/event-stream') {
    if (ownResponse) return ownResponse;
    const body = (await response.text()) || undefined;
    const isExact = parsedBody === message && !hasJsonNumber(ownResult);
    return {
      status: response.status,
      body: body && !isExact ? restoreNumbers(body, request, ownResult) : body,
    };
  }
  await response.body?.cancel();
  return undefined;
}

const isLong = (id: unknown) =>
  id instanceof JsonNumber || (Number.isInteger(id) && !Number.isSafeInteger(id));

/** The SDK refuses an id or a progress token past 2^53, which the protocol allows. So it is shown a 0 in that place. */
function withShortIds(message: Json): Json {
  if (!isObject(message)) return message;
  const { id, params } = message;
  const short = isLong(id) ? { ...message, id: 0 } : message;
  if (!isObject(params) || !isObject(params._meta) || !isLong(params._meta.progressToken)) return short;
  return { ...short, params: { ...params, _meta: { ...params._meta, progressToken: 0 } } };
}

/** Gives the SDK's response the request's own id, and the numbers of the result that the SDK wrote as text. */
function restoreNumbers(body: string, { id }: McpRequest, ownResult: JsonObject | undefined): string {
  const response = decodeJson(body) as JsonObject;
  const { result } = response;
  return encodeJson({
    ...response,
    ...(response.id === 0 && { id }),
    ...(isObject(result) && { result: { ...result, ...ownResult, _meta: result._meta } }),
  });
}

async function serveLegacy(mcp: McpServer, request: Request, parsedBody: Json): Promise<Response> {
  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await mcp.connect(transport);
  return transport.handleRequest(request, { parsedBody }).finally(() => mcp.close());
}

/** The transport has already checked the media types, so the SDK is given ones that it accepts. */
function sdkHeaders(message: Json, { headers = impliedHeaders(message) }: Channel): Headers {
  const all = new Headers({
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
  });
  for (const name of ['mcp-protocol-version', 'mcp-method', 'mcp-name']) {
    const value = headers[name];
    if (typeof value === 'string') all.set(name, value);
  }
  return all;
}

/** Stdio has no headers, so a message is validated as if it had come with the right ones. */
function impliedHeaders(message: Json): Record<string, string | undefined> {
  if (!isObject(message) || !isObject(message.params) || !isObject(message.params._meta)) return {};
  const token = (value: unknown) => (typeof value === 'string' && /^[!-~]+$/.test(value) ? value : undefined);
  const nameParam = NAME_PARAMS.get(message.method);
  const name = nameParam && message.params[nameParam];
  return {
    'mcp-protocol-version': token(message.params._meta[META.version]),
    'mcp-method': token(message.method),
    'mcp-name': typeof name === 'string' ? `=?base64?${Buffer.from(name).toString('base64')}?=` : undefined,
  };
}
