import { expect, test } from '@jest/globals';
import { useProcesses } from '../support/processes.js';
import { ERAS, useClients } from './clients.js';

const { project, start } = useProcesses();
const connect = useClients();

const TOOLS = `
import { defineTool } from 'tercet';
console.log('a banner');
export const noisy = defineTool({ name: 'noisy', description: 'Prints.', effect: 'read' }, async (_input, ctx) => {
  console.log('from console');
  process.stdout.write('from write');
  setInterval(() => {}, 1000);
  await new Promise((resolve) => setTimeout(resolve, 50));
  return ctx.caller.id;
});`;

const folder = (settings = {}) =>
  project({
    'tools.ts': TOOLS,
    'tercet.yaml': { modules: ['./tools.ts'], expose: [{ tools: ['*'], to: ['local'] }], ...settings },
  });

test('both official clients are served at once, by copies on one configuration', async () => {
  const cwd = folder();
  const clients = await Promise.all(ERAS.map((era) => connect(era, { cwd })));
  for (const client of clients) {
    expect((await client.listTools()).tools[0].name).toBe('noisy');
    expect((await client.call('noisy')).content).toEqual([{ type: 'text', text: 'local' }]);
  }
});

test('stdout carries only answers, bad lines are refused, and the process exits at the end of input', async () => {
  const server = start(['stdio'], { cwd: folder({ limits: { body: '100KiB', depth: 8 } }) });
  const call = (id, input) =>
    JSON.stringify({ jsonrpc: '2.0', id, method: 'tools/call', params: { name: 'noisy', arguments: input } });
  const deep = JSON.parse(`${'['.repeat(9)}${']'.repeat(9)}`);
  const lines = [
    '{"jsonrpc":',
    '',
    call(1, { a: 'x'.repeat(300_000) }),
    `${call(2, { deep })}\r`,
    call(3, {}),
  ];
  server.child.stdin.end(lines.join('\n'));

  expect(await server.exited).toBe(0);
  expect(
    server.stdout
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toMatchObject([
    { id: null, error: { code: -32700 } },
    { id: null, error: { code: -32600, message: expect.stringContaining('limits.body') } },
    { id: null, error: { code: -32600, message: expect.stringContaining('limits.depth') } },
    { id: 3, result: { content: [{ text: 'local' }] } },
  ]);
  for (const printed of ['a banner', 'from console', 'from write']) expect(server.stderr).toContain(printed);
});
