// None of Tercet, but all that its row loads besides: Nest on Fastify, SQLite on a thread, the module hooks that
// TypeScript needs, and the class-validator that its tools import.
import { createRequire, register } from 'node:module';
import { Worker } from 'node:worker_threads';

const require = createRequire(import.meta.url);
const libsql = JSON.stringify(require.resolve('libsql'));

require('@nestjs/core');
require('@nestjs/platform-fastify');
new Worker(`new (require(${libsql}))(':memory:'); setInterval(() => {}, 1000)`, { eval: true });
register('data:text/javascript,');
await import('class-validator');
await import('./nest.mjs');
