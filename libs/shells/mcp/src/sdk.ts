import { createMcpHandler, isLegacyRequest, McpServer, ProtocolError } from '@modelcontextprotocol/server';
import { WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { invalidInput, isObject, type Json, type JsonObject } from 'tercet/shell';
import { nameIn } from './direct.js';
import type { Request as McpRequest } from './envelope.js';
import { faultOf, type Fault } from './faults.js';
import type { Answer, Line } from './line.js';
import type { Method } from './method.js';
import { LEGACY, META } from './protocol.js';
import { cacheHint, identityOf, type Service } from './service.js';
import { Turn } from './turn.js';

/**
 * Serves one message through the official SDK, which decides whether it is acceptable and how to refuse it.
 * What a method sends ahead of its answer goes straight to the line, so the SDK always answers in JSON.
 */
export async function throughSdk(
  service: Service,
  message: Json,
  method: Method | undefined,
  line: Line,
): Promise<Answer> {
  let fault: Fault | undefined;

  async function answer(served: Method): Promise<JsonObject> {
    const request = message as unknown as McpRequest;
    const turn = new Turn(request, line);
    try {
      const result = await served.answer(paramsOf(served, request), turn);
      return JSON.parse(typeof result === 'string' ? result : JSON.stringify(result)) as JsonObject;
    } catch (thrown) {
      fault = faultOf(thrown, turn);
      throw new ProtocolError(fault.error.code, fault.error.message, fault.error.data);
    }
  }

  function serverFor(era: 'legacy' | 'modern'): McpServer {
    const { serverInfo, capabilities, instructions } = identityOf(service, era === 'modern');
    const mcp = new McpServer(serverInfo, {
      instructions,
      supportedProtocolVersions: [...LEGACY],
      cacheHints: { 'server/discover': cacheHint(service.settings.cacheFor) },
    });
    const { server } = mcp;
    server.registerCapabilities(capabilities);
    if (method && (method.only ?? era) === era) {
      server.setRequestHandler((message as JsonObject).method as string, { params: z.unknown() }, () =>
        answer(method),
      );
    }
    return mcp;
  }

  const request = new Request('http://localhost/mcp', { method: 'POST', headers: headersFor(message, line) });
  const response = (await isLegacyRequest(request, message))
    ? await serveLegacy(serverFor('legacy'), request, message)
    : await createMcpHandler(() => serverFor('modern'), { legacy: 'reject' }).fetch(request, {
        parsedBody: message,
      });
  return {
    status: fault?.status ?? response.status,
    headers: fault?.headers,
    body: (await response.text()) || undefined,
  };
}

async function serveLegacy(server: McpServer, request: Request, parsedBody: Json): Promise<Response> {
  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await server.connect(transport);
  return transport.handleRequest(request, { parsedBody }).finally(() => server.close());
}

function paramsOf({ params }: Method, request: McpRequest): unknown {
  const parsed = params.safeParse(request.params ?? {});
  if (parsed.success) return parsed.data;
  const issues = parsed.error.issues.map(({ path, message }) => ({ path: path.join('.'), message }));
  throw invalidInput(`params for ${request.method}`, issues.slice(0, 10));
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
