import fastify from 'fastify';
import { setup } from '../workload.mjs';
import { respond } from './mcp.mjs';

await fastify()
  .post('/mcp', ({ body }) => respond(body))
  .listen({ host: '127.0.0.1', port: setup.port });
