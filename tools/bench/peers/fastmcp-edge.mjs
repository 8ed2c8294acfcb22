import { serve } from '@hono/node-server';
import { EdgeFastMCP } from 'fastmcp/edge';
import { lookUp, setup, tools } from '../workload.mjs';
import { info, parameters } from './mcp.mjs';

const server = new EdgeFastMCP(info);
for (const tool of tools) server.addTool({ ...tool, parameters, execute: async (input) => lookUp(input) });

serve({ fetch: server.getApp().fetch, hostname: '127.0.0.1', port: setup.port });
