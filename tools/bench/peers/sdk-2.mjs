import { randomUUID } from 'node:crypto';
import { NodeStreamableHTTPServerTransport } from '@modelcontextprotocol/node';
import { createMcpHandler, Server } from '@modelcontextprotocol/server';
import { call, info, list, serve } from './mcp.mjs';

function createServer() {
  const server = new Server(info, { capabilities: { tools: {} } });
  server.setRequestHandler('tools/list', () => list);
  server.setRequestHandler('tools/call', call);
  return server;
}

const session = new NodeStreamableHTTPServerTransport({
  sessionIdGenerator: randomUUID,
  enableJsonResponse: true,
});
await createServer().connect(session);

const handler = createMcpHandler(createServer, { responseMode: 'json' });

// A Request with no body costs far less than the SDK's own adapter, toNodeHandler.
async function handleStateless({ method, headers }, response, parsedBody) {
  const reply = await handler.fetch(new Request('http://localhost/mcp', { method, headers }), { parsedBody });
  response.writeHead(reply.status, Object.fromEntries(reply.headers));
  for await (const chunk of reply.body) response.write(chunk);
  response.end();
}

serve((request, response, body) =>
  request.headers['mcp-method']
    ? handleStateless(request, response, body)
    : session.handleRequest(request, response, body),
);
