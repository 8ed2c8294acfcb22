import { randomUUID } from 'node:crypto';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { setup } from '../workload.mjs';
import { serve, serveWeb } from './http.mjs';
import { call, capabilities, info, list } from './mcp.mjs';

// The low-level server, since McpServer converts every schema again for each listing.
const server = new Server(info, { capabilities });
server.setRequestHandler(ListToolsRequestSchema, () => list);
server.setRequestHandler(CallToolRequestSchema, call);

/**
 * With JSON replies, this version keeps every response until its session ends. A benchmark's session is far longer
 * than a real one, and would measure the garbage collector, so each is released here as version 2 does.
 */
function releaseResponses(transport) {
  const send = transport.send.bind(transport);
  transport.send = (message, options) => {
    const stream = transport._streamMapping.get(transport._requestToStreamMapping.get(message.id));
    const sent = send(message, options);
    stream?.cleanup();
    return sent;
  };
}

const options = { sessionIdGenerator: randomUUID, enableJsonResponse: true };

if (setup.stdio) {
  const { StdioServerTransport } = await import('@modelcontextprotocol/sdk/server/stdio.js');
  await server.connect(new StdioServerTransport());
} else if (setup.nodeTransport) {
  const { StreamableHTTPServerTransport } =
    await import('@modelcontextprotocol/sdk/server/streamableHttp.js');
  const session = new StreamableHTTPServerTransport(options);
  releaseResponses(session._webStandardTransport);
  await server.connect(session);
  serve((request, response) => session.handleRequest(request, response, request.body));
} else {
  const web = await import('@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js');
  const session = new web.WebStandardStreamableHTTPServerTransport(options);
  releaseResponses(session);
  await server.connect(session);
  await serveWeb((request, given) => session.handleRequest(request, given));
}
