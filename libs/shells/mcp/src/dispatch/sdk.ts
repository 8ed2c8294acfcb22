import { createMcpHandler, isLegacyRequest, McpServer } from '@modelcontextprotocol/server';
import { WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { isObject, type Json, type JsonObject } from 'tercet/shell';
import type { Request as McpRequest } from '../envelope.js';
import { Page, paramsFor, type Method } from '../method.js';
import { LEGACY, META } from '../protocol.js';
import { cacheHint, identityOf, type Service } from '../service.js';
import { ACCEPTED, type Answer, type Line } from '../transport/line.js';
import { Turn } from '../turn.js';
import { nameIn } from './direct.js';
import { answerTo } from './faults.js';

/**
 * Serves one message through the official SDK, which decides whether it is acceptable and how to refuse it.
 * What a method sends ahead of its answer goes straight to the line, so the SDK answers in JSON.
 * @returns Nothing for an acceptable subscription. The SDK would serve that itself, knowing no whitelist and no tasks.
 */
export async function throughSdk(
  service: Service,
  message: Json,
  method: Method | undefined,
  line: Line,
): Promise<Answer | undefined> {
  const request = message as unknown as McpRequest;
  // The SDK has no status for a rate limit, and gives 2025 clients the 2026 code for an unknown resource.
  let ownAnswer: Answer | undefined;

  async function answer(served: Method): Promise<JsonObject> {
    const turn = new Turn(request, line);
    try {
      const result = await served.answer(paramsFor(served, request), turn);
      if (turn.canceled) ownAnswer = ACCEPTED;
      const isEncoded = typeof result === 'string' || result instanceof Page;
      return JSON.parse(isEncoded ? result.toString() : JSON.stringify(result)) as JsonObject;
    } catch (thrown) {
      ownAnswer = answerTo(thrown, turn);
      throw thrown;
    }
  }

  function serverFor(era: 'legacy' | 'modern'): McpServer {
    const { serverInfo, capabilities, instructions } = identityOf(service, era === 'modern');
    const mcp = new McpServer(serverInfo, {
      instructions,
      supportedProtocolVersions: [...LEGACY],
      cacheHints: { 'server/discover': cacheHint(service.settings.cacheFor) },
    });
    mcp.server.registerCapabilities(capabilities);
    if (method && (method.only ?? era) === era)
      mcp.server.setRequestHandler(request.method, { params: z.unknown() }, () => answer(method));
    return mcp;
  }

  const post = new Request('http://localhost/mcp', { method: 'POST', headers: headersFor(message, line) });
  const response = (await isLegacyRequest(post, message))
    ? await serveLegacy(serverFor('legacy'), post, message)
    : await createMcpHandler(() => serverFor('modern'), { legacy: 'reject' }).fetch(post, {
        parsedBody: message,
      });

  if (response.headers.get('content-type') !== 'text/event-stream') {
    return ownAnswer ?? { status: response.status, body: (await response.text()) || undefined };
  }
  await response.body?.cancel();
  return undefined;
}

async function serveLegacy(server: McpServer, request: Request, parsedBody: Json): Promise<Response> {
  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await server.connect(transport);
  return transport.handleRequest(request, { parsedBody }).finally(() => server.close());
}

/** Media types have been dealt with by now. */
function headersFor(message: Json, { headers = headersImpliedBy(message) }: Line): Headers {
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

/** Stdio has no headers, so a message is judged as if it had come with the right ones. */
function headersImpliedBy(message: Json): Record<string, string | undefined> {
  if (!isObject(message) || !isObject(message.params) || !isObject(message.params._meta)) return {};
  const token = (value: unknown) => (typeof value === 'string' && /^[!-~]+$/.test(value) ? value : undefined);
  const name = nameIn(message);
  return {
    'mcp-protocol-version': token(message.params._meta[META.version]),
    'mcp-method': token(message.method),
    'mcp-name': typeof name === 'string' ? `=?base64?${Buffer.from(name).toString('base64')}?=` : undefined,
  };
}
