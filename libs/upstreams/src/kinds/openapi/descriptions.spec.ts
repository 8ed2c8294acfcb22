import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { UPSTREAM_DEFAULT } from '#core';
import { api, folder, open, taking } from '../../../fixtures/descriptions.js';
import { mounted } from '../../../fixtures/mounted.js';

test('a schema that contains itself, across files, is checked at any depth', async () => {
  const node =
    'type: object\nproperties: { name: { type: string }, children: { type: array, items: { $ref: "api.json#/components/schemas/Tree" } } }';
  const components = { schemas: { Tree: { $ref: './a%20node.yaml' } } };
  const { request } = await open(
    api('/', taking({ $ref: '#/components/schemas/Tree' }), { components }),
    {},
    { 'a node.yaml': node },
  );
  const tree = (name) => ({ body: { children: [{ children: [{ name }] }] } });
  expect(JSON.parse((await request('it', tree('leaf'))).body)).toEqual(tree('leaf').body);
  await expect(request('it', tree(1))).rejects.toThrow('body.children[0].children[0].name');
});

test('an operation that cannot be served is reported, and hides no other', async () => {
  const paths = {
    '/a': { get: { operationId: 'same' }, trace: {} },
    '/b': {
      get: { operationId: 'same' },
      put: { requestBody: { $ref: 'missing.yaml' } },
      post: { parameters: [{ $ref: '#/nowhere' }] },
    },
  };
  const { health } = await open({ openapi: '3.1.0', paths });
  expect(health.tools).toEqual([
    expect.stringMatching(/^api_same_\w{6}$/),
    expect.stringMatching(/^api_same_\w{6}$/),
  ]);
  expect(health.skipped).toEqual([
    { tool: 'api_trace_a', reason: expect.stringContaining('credentials') },
    { tool: 'api_put_b', reason: expect.stringMatching(/missing.yaml.*ENOENT/) },
    { tool: 'api_post_b', reason: expect.stringContaining('points at nothing') },
  ]);
});

test.each([
  ['{ "openapi": ', 'cannot be parsed'],
  ['{ "paths": {} }', 'neither OpenAPI 3 nor Swagger 2'],
])('a document such as %s makes its upstream down, with the reason', async (text, reason) => {
  expect((await open(text)).health).toMatchObject({
    state: 'down',
    lastError: { message: expect.stringContaining(reason) },
  });
});

test('a subtype is taken as its author meant it', async () => {
  const ref = (name) => ({ $ref: `#/components/schemas/${name}` });
  const properties = {
    id: { type: 'integer', readOnly: true },
    owner: ref('Missing'),
    parent: { allOf: [ref('Pet'), { properties: { born: {} } }] },
  };
  const schemas = {
    Pet: { properties, additionalProperties: false, oneOf: [ref('Cat')] },
    Cat: { allOf: [ref('Pet'), { properties: { lives: { type: 'integer' } }, required: ['id', 'lives'] }] },
  };
  for (const name of ['Pet', 'Cat']) {
    const { request } = await open(api('/', taking(ref(name)), { components: { schemas } }));
    for (const body of [
      { lives: 9, owner: 'Ada' },
      { lives: 9, id: 1 },
    ])
      expect((await request('it', { body })).body).toBe(JSON.stringify(body));
    await expect(request('it', { body: { lives: 'nine' } })).rejects.toThrow('body.lives');
    await expect(request('it', { body: { lives: 9, wings: 2 } })).rejects.toThrow('body.wings');
  }
});

test("YAML's merge keys are applied, and of a key that is written twice the last stands", async () => {
  const text = 'openapi: 3.0.3\nx: 1\nx: &get { operationId: it }\npaths: { /a: { get: { <<: *get } } }';
  for (const given of [text, text.replace('x: 1\n', '')]) {
    writeFileSync(join(folder, 'api.yaml'), given);
    expect((await mounted(join(folder, 'api.yaml'))).health.tools).toEqual(['api_it']);
  }
});

describe('a listing is at most three times as long as its description', () => {
  const ref = (name) => ({ $ref: `#/components/schemas/${name}` });
  const many = (length, entryOf) => Object.fromEntries(Array.from({ length }, (_, at) => entryOf(at)));
  async function listed(document) {
    const opened = await open(document);
    const { length } = JSON.stringify(opened.entries.map(({ info }) => info));
    expect(length).toBeLessThan(3 * JSON.stringify(document).length);
    return opened;
  }

  test('where 300 fields refer to one schema', async () => {
    const schemas = { Note: { type: 'string', description: 'x'.repeat(5000) } };
    const properties = many(300, (at) => [`field${at}`, ref('Note')]);
    const { inputOf } = await listed(api('/', taking({ properties }), { components: { schemas } }));
    expect(inputOf('it').$defs).toEqual(schemas);
  });

  test('where every schema leads to all the others, and conditions still see what is left out', async () => {
    const size = { type: 'integer', default: 1, description: 'x'.repeat(500) };
    const schemas = many(100, (at) => [
      `S${at}`,
      { type: 'object', properties: { size, next: ref(`S${(at + 1) % 100}`) } },
    ]);
    const paths = many(100, (at) => [`/${at}`, { post: taking(ref(`S${at}`)) }]);
    const { request, entries } = await listed({ openapi: '3.0.3', paths, components: { schemas } });
    const nested = (depth, last) => (depth === 0 ? last : { next: nested(depth - 1, last) });
    await expect(request('post_0', { body: nested(2, { size: 'big' }) })).rejects.toThrow(
      'body.next.next.size',
    );
    await request('post_0', { body: nested(50, { size: 'big' }) });
    expect(JSON.stringify(entries[0].input.declared).split(UPSTREAM_DEFAULT)).toHaveLength(101);
    expect(JSON.stringify(entries[0].info)).not.toContain(UPSTREAM_DEFAULT);
  });
});

test('an array that does not say what it holds is published with items', async () => {
  const { inputOf } = await open(api('/', taking({ type: 'array' })));
  expect(inputOf('it').properties.body).toEqual({ type: 'array', items: {} });
});

test("an operation's header replaces its path's, in whatever case it is written", async () => {
  const header = (name, required) => ({ parameters: [{ name, in: 'header', required, schema: {} }] });
  const paths = {
    '/': { ...header('X-Region', true), get: { operationId: 'it', ...header('x-region', false) } },
  };
  const { properties, required } = (await open({ openapi: '3.0.3', paths })).inputOf('it');
  expect([Object.keys(properties), required]).toEqual([['x-region'], undefined]);
});
