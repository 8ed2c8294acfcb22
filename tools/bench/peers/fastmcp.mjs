import { FastMCP } from 'fastmcp';
import { lookUp, setup, tools } from '../workload.mjs';
import { info, parameters } from './mcp.mjs';

const off = { enabled: false };
const server = new FastMCP({ ...info, ping: off, roots: off, health: off });
server.addTools(tools.map((tool) => ({ ...tool, parameters, execute: async (input) => lookUp(input) })));

await server.start({
  transportType: 'httpStream',
  httpStream: { host: '127.0.0.1', port: setup.port, enableJsonResponse: true, cors: false },
});
