import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineTool } from 'tercet';
import { springTrap } from './trap.js';

/** A side effect, with time on either side of it in which to be killed. The file is the only witness. */
async function effect(name, { n }) {
  const line = `${n} ${name}`;
  await sleep(n % 40);
  appendFileSync('effects', `${line}\n`);
  await springTrap(line);
  await sleep(n % 70);
  return n;
}

const tool = (name, options, handler) =>
  defineTool({ name, description: name, input: { type: 'object' }, ...options }, handler);

export default [
  tool('lookup', { slow: true, effect: 'read' }, (input) => effect('read', input)),
  tool('upsert', { slow: true, effect: 'idempotent', concurrency: 50 }, (input) => effect('upsert', input)),
  tool('charge', { slow: true }, (input) => effect('charge', input)),
  tool('quick_charge', {}, (input) => effect('charge', input)),
  tool('detached_charge', {}, (input, ctx) => ctx.detach().then(() => effect('charge', input))),
  tool('transfer', { slow: true, resumable: true }, async (input, ctx) => {
    await ctx.step('check', () => effect('read', input), { idempotent: true });
    await ctx.step('debit', () => effect('debit', input));
    ctx.progress(1, 2);
    return ctx.step('credit', () => effect('credit', input));
  }),
  tool('confirmed', { resumable: true }, async (input, ctx) => {
    await ctx.step('debit', () => effect('debit', input));
    await ctx.ask('sure', { message: 'Sure?', schema: { type: 'boolean' } });
    return ctx.step('credit', () => effect('credit', input));
  }),
  tool('order', { slow: true, resumable: true, uses: ['charge'] }, (input, ctx) => ctx.call('charge', input)),
];
