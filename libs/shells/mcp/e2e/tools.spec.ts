import { describe, expect, test } from '@jest/globals';
import { Content, defineTool, ToolError } from 'tercet';
import { IsEmail, IsUrl } from 'class-validator';
import { z } from 'zod';
import { useGateways } from '../../../../apps/e2e/src/support/gateways.js';
import { ERAS, useClients } from '../../../../apps/e2e/src/support/mcp-clients.js';

const start = useGateways();
const connect = useClients();

const tool = (name, options, handler) =>
  defineTool({ name, description: `${name}.`, effect: 'read', ...options }, handler);

const node = z.object({
  name: z.string(),
  get children() {
    return z.array(node);
  },
});
const TREE = { name: 'a', children: [{ name: 'b', children: [] }] };

const add = tool(
  'add',
  { input: z.object({ a: z.int(), b: z.int() }), output: z.object({ sum: z.int() }) },
  ({ a, b }) => ({ sum: a + b }),
);

describe.each(ERAS)('the official client of %s', (era) => {
  test('lists what its caller may use, with annotations from each effect', async () => {
    const tools = ['read', 'idempotent', 'write'].map((effect) => tool(effect, { effect }, () => ''));
    const expose = [
      { tools: ['read', 'idempotent', 'write'], to: ['key:alice'] },
      { tools: ['add'], to: ['key:bob'] },
    ];
    const client = await connect(era, await start([...tools, add], { expose }));

    const listed = (await client.listTools()).tools.filter(({ name }) => !name.startsWith('task_'));
    expect(Object.fromEntries(listed.map(({ name, annotations }) => [name, annotations]))).toEqual({
      read: { readOnlyHint: true, destructiveHint: false, idempotentHint: true },
      idempotent: { readOnlyHint: false, destructiveHint: true, idempotentHint: true },
      write: { readOnlyHint: false, destructiveHint: true, idempotentHint: false },
    });
  });

  test('accepts results and handles under the published outputSchema', async () => {
    const client = await connect(
      era,
      await start([
        add,
        tool('forest', { output: z.array(node) }, () => [TREE]),
        tool('tree', { output: node, slow: true }, () => TREE),
      ]),
    );
    await client.listTools();

    expect(await client.call('add', { a: 1, b: 2 })).toMatchObject({
      content: [{ type: 'text', text: '{"sum":3}' }],
      structuredContent: { sum: 3 },
    });
    expect((await client.call('forest')).structuredContent).toEqual({ result: [TREE] });

    const { structuredContent: handle, content } = await client.call('tree');
    expect(JSON.parse(content[0].text)).toEqual(handle);
    const { structuredContent: task } = await client.call('task_get', {
      task_id: handle.task_id,
      wait_ms: 8000,
    });
    expect(task).toMatchObject({ state: 'completed', result: TREE });
  });

  test("accepts a result that its tool's own library allows, however another reads the rules", async () => {
    class Contact {
      @IsUrl() site: string;
      @IsEmail() email: string;
    }
    const contact = { site: 'example.com', email: 'josé@example.com' };
    const page = { url: 'https://example.com/größe?tags[]=a', code: 'EU', price: 19.99 };
    const output = z.object({
      url: z.url(),
      code: z.string().regex(/^eu$/i),
      price: z.number().multipleOf(0.01),
    });
    const client = await connect(
      era,
      await start([
        tool('contact', { output: Contact }, () => contact),
        tool('page', { output }, () => page),
      ]),
    );
    await client.listTools();
    expect((await client.call('page')).structuredContent).toEqual(page);
    expect((await client.call('contact')).structuredContent).toEqual(contact);
  });

  test('receives every kind of content', async () => {
    const bytes = Uint8Array.of(1, 2, 3);
    const everything = tool('everything', {}, () => [
      'plain "text"',
      Content.image(bytes, 'image/png'),
      Content.audio(bytes, 'audio/wav'),
      Content.file('a,b', { mediaType: 'text/csv', name: 'q 1.csv' }),
      Content.file(bytes, { mediaType: 'application/pdf', uri: 'docs://a' }),
      Content.link('https://example.com/a'),
    ]);
    const client = await connect(era, await start([everything, tool('nothing', {}, () => undefined)]));

    expect((await client.call('everything')).content).toEqual([
      { type: 'text', text: 'plain "text"' },
      { type: 'image', data: 'AQID', mimeType: 'image/png' },
      { type: 'audio', data: 'AQID', mimeType: 'audio/wav' },
      { type: 'resource', resource: { uri: 'attachment:///q%201.csv', mimeType: 'text/csv', text: 'a,b' } },
      { type: 'resource', resource: { uri: 'docs://a', mimeType: 'application/pdf', blob: 'AQID' } },
      { type: 'resource_link', uri: 'https://example.com/a', name: 'https://example.com/a' },
    ]);
    expect((await client.call('nothing')).content).toEqual([]);
  });

  test('gets errors that a model can act on, and none of a fault inside', async () => {
    const refuse = tool('refuse', {}, () => Promise.reject(new ToolError('No such order.')));
    const crash = tool('crash', {}, () => Promise.reject(new Error('password=hunter2')));
    const client = await connect(era, await start([add, refuse, crash]));
    await client.listTools();

    expect(await client.call('add', { a: 'one' })).toMatchObject({
      isError: true,
      content: [{ text: expect.stringMatching(/a: .*; b: /) }],
      _meta: { 'tercet/error': { code: 'invalid_input', issues: [{ path: 'a' }, { path: 'b' }] } },
    });
    expect(await client.call('refuse')).toMatchObject({
      isError: true,
      content: [{ text: 'No such order.' }],
    });
    const crashed = await client.call('crash');
    expect(crashed).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining('request id') }],
    });
    expect(JSON.stringify(crashed)).not.toContain('hunter2');
    await expect(client.call('ad')).rejects.toMatchObject({
      code: -32602,
      message: expect.stringContaining('Did you mean "add"?'),
    });
  });
});
