// None of Tercet, but all that its row loads besides: Nest on Fastify, SQLite on a thread, the module hooks that
// TypeScript needs, and the class-validator that its tools import. The thread and class-validator are made as
// small as Tercet makes them. Fastify is not bundled here.
import { createRequire, register } from 'node:module';
import { Worker } from 'node:worker_threads';
import { loadValidatorsLazily } from '../../../dist/libs/loader/src/lazy-validators.js';

const require = createRequire(import.meta.url);
const libsql = JSON.stringify(require.resolve('libsql'));

require('@nestjs/core');
require('@nestjs/platform-fastify');
new Worker(`new (require(${libsql}))(':memory:'); setInterval(() => {}, 1000)`, {
  eval: true,
  resourceLimits: { maxYoungGenerationSizeMb: 2 },
});
register('data:text/javascript,');
loadValidatorsLazily();
await import('class-validator');
await import('./nest.mjs');
