import { randomUUID } from 'node:crypto';
import {
  createMcpHandler,
  Server,
  WebStandardStreamableHTTPServerTransport,
} from '@modelcontextprotocol/server';
import { setup } from '../workload.mjs';
import { serve, serveWeb } from './http.mjs';
import { call, capabilities, info, list } from './mcp.mjs';

function createServer() {
  const server = new Server(info, { capabilities });
  server.setRequestHandler('tools/list', () => list);
  server.setRequestHandler('tools/call', call);
  return server;
}

const options = { sessionIdGenerator: randomUUID, enableJsonResponse: true };

if (setup.stdio) {
  const { StdioServerTransport } = await import('@modelcontextprotocol/server/stdio');
  await createServer().connect(new StdioServerTransport());
} else if (setup.nodeTransport) {
  const { NodeStreamableHTTPServerTransport } = await import('@modelcontextprotocol/node');
  const session = new NodeStreamableHTTPServerTransport(options);
  await createServer().connect(session);
  serve((request, response) => session.handleRequest(request, response, request.body));
} else {
  const session = new WebStandardStreamableHTTPServerTransport(options);
  await createServer().connect(session);
  const stateless = createMcpHandler(createServer, { responseMode: 'json' });
  await serveWeb((request, given) =>
    request.headers.has('mcp-method')
      ? stateless.fetch(request, given)
      : session.handleRequest(request, given),
  );
}
