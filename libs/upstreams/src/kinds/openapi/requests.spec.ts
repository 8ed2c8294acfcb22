import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from '@jest/globals';
import fc from 'fast-check';
import { UPSTREAM_DEFAULT } from '#core';
import { resultOf } from './response.js';
import { mounted } from '../../../fixtures/mounted.js';

const folder = mkdtempSync(join(tmpdir(), 'tercet api #'));
afterAll(() => rmSync(folder, { recursive: true }));

function open(document, settings = {}, files = {}) {
  for (const [name, content] of Object.entries({ 'api.json': document, ...files }))
    writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content));
  return mounted(join(folder, 'api.json'), settings);
}

const api = (path, operation, more = {}) => ({
  openapi: '3.0.3',
  paths: { [path]: { post: { operationId: 'it', ...operation } } },
  ...more,
});
const taking = (schema, type = 'application/json', encoding = undefined) => ({
  requestBody: { content: { [type]: { schema, encoding } } },
});

const VALUES = ['blue', ['blue', 'black'], { R: 100, G: 200 }];

/* https://spec.openapis.org/oas/v3.1.1#style-examples */
test.each([
  ['path', 'simple', false, 'blue', 'blue,black', 'R,100,G,200'],
  ['path', 'simple', true, 'blue', 'blue,black', 'R=100,G=200'],
  ['path', 'label', false, '.blue', '.blue,black', '.R,100,G,200'],
  ['path', 'label', true, '.blue', '.blue.black', '.R=100.G=200'],
  ['path', 'matrix', false, ';color=blue', ';color=blue,black', ';color=R,100,G,200'],
  ['path', 'matrix', true, ';color=blue', ';color=blue;color=black', ';R=100;G=200'],
  ['query', 'form', false, '?color=blue', '?color=blue,black', '?color=R,100,G,200'],
  ['query', undefined, undefined, '?color=blue', '?color=blue&color=black', '?R=100&G=200'],
  ['query', 'spaceDelimited', false, '?color=blue', '?color=blue%20black', '?color=R%20100%20G%20200'],
  ['query', 'pipeDelimited', false, '?color=blue', '?color=blue%7Cblack', '?color=R%7C100%7CG%7C200'],
  [
    'query',
    'deepObject',
    true,
    '?color=blue',
    '?color%5B0%5D=blue&color%5B1%5D=black',
    '?color%5BR%5D=100&color%5BG%5D=200',
  ],
  ['header', undefined, undefined, 'blue', 'blue,black', 'R,100,G,200'],
  ['header', 'simple', true, 'blue', 'blue,black', 'R=100,G=200'],
  ['cookie', 'form', false, 'color=blue', 'color=blue,black', 'color=R,100,G,200'],
])('a %s parameter in the style %s, with explode %s', async (place, style, explode, ...expected) => {
  const parameters = [{ name: 'color', in: place, style, explode, schema: {} }];
  const { request } = await open(api(place === 'path' ? '/{color}' : '/', { parameters }));
  const written = [];
  for (const color of VALUES) {
    const { url, headers } = await request('it', { color });
    written.push(headers.color ?? headers.cookie ?? url.href.split('/base/')[1]);
  }
  expect(written).toEqual(expected);
});

test("Swagger's collection formats and form fields are written as it says", async () => {
  const list = (name, collectionFormat, place = 'query') => ({
    name,
    in: place,
    type: 'array',
    collectionFormat,
  });
  const parameters = [list('a'), list('b', 'tsv'), list('c', 'multi'), list('d', 'ssv', 'formData')];
  const { request } = await open({ ...api('/', { parameters }), openapi: undefined, swagger: '2.0' });
  const { url, body } = await request('it', { a: [1, 2], b: [1, 2], c: [1, 2], body: { d: [1, 2] } });
  expect([url.search, body]).toEqual(['?a=1,2&b=1%092&c=1&c=2', 'd=1%202']);
});

test('no value changes the host, the path, or a parameter that the configuration sets', async () => {
  const piece = fc.constantFrom(
    '.',
    '..',
    '/',
    '\\',
    '%2e',
    '%2F',
    '?',
    '#',
    '@',
    ':',
    ';',
    '&',
    '=',
    ' ',
    '\r\n',
    '\ud800',
    'me',
    'key',
    '{id}',
    '$&',
  );
  const text = fc.array(piece, { maxLength: 3 }).map((pieces) => pieces.join(''));
  const value = fc.oneof(
    text,
    fc.array(text, { maxLength: 2 }),
    fc.dictionary(text, text, { maxKeys: 2 }),
    fc.constant(null),
  );
  for (const style of ['simple', 'label', 'matrix']) {
    const parameters = [
      { name: 'id', in: 'path', style, schema: {} },
      { name: 'filter', in: 'query', schema: {} },
    ];
    const document = api('/users/{id}/mail', { parameters });
    document.paths['/users/me/mail'] = { post: {} };
    const { request } = await open(document, { query: { key: 'ours' } });
    let sent = 0;
    await fc.assert(
      fc.asyncProperty(value, value, async (id, filter) => {
        const { url, code } = await request('it', { id, filter }).catch((error) => error);
        if (code) return void expect(code).toBe('invalid_input');
        sent++;
        expect(url.href).toMatch(/^http:\/\/127\.0\.0\.1:1\/base\/users\/(?!me\/)[^/?#]+\/mail\?[^#]*$/);
        expect(decodeURIComponent(url.pathname)).not.toMatch(/[/\\]\.\.?[/\\]/);
        expect(url.searchParams.getAll('key')).toEqual(['ours']);
      }),
      { seed: 8, numRuns: 400 },
    );
    expect(sent).toBeGreaterThan(100);
  }
});

test('a caller cannot set the headers that route or authorize, nor break a line in another', async () => {
  const names = ['Host', 'Authorization', 'X-Forwarded-Host', 'X-HTTP-Method-Override', 'X-Tenant', 'X-Note'];
  const parameters = names.map((name) => ({ name, in: 'header', schema: { type: 'string' } }));
  const { inputOf, request } = await open(api('/', { parameters }), { headers: { 'x-tenant': 'ours' } });
  expect(Object.keys(inputOf('it').properties)).toEqual(['X-Note']);
  await expect(request('it', { 'X-Note': 'a\r\nHost: b' })).rejects.toThrow('X-Note: goes in a header');
});

test('parameters that share a name are told apart by their place', async () => {
  const parameters = ['path', 'query'].map((place) => ({ name: 'id', in: place, schema: {} }));
  const { request } = await open(
    api('/{id}', { parameters: [...parameters, { name: 'page[size]', in: 'query' }] }),
  );
  expect((await request('it', { id: 1, query_id: 2, page_size_: 3 })).url.href).toMatch(
    /\/1\?id=2&page%5Bsize%5D=3$/,
  );
});

test('a body holds only what the caller gave: no default is filled in, and nothing read-only is asked for', async () => {
  const properties = {
    id: { type: 'integer', readOnly: true },
    private: { type: 'boolean', default: false },
    kind: { type: 'string', enum: ['a'], nullable: true },
    size: { type: 'number', minimum: 0, exclusiveMinimum: true },
  };
  const { request, inputOf } = await open(api('/', taking({ type: 'object', properties, required: ['id'] })));
  expect((await request('it', { body: { kind: null } })).body).toBe('{"kind":null}');
  expect(inputOf('it').properties.body.properties.private).toEqual({
    type: 'boolean',
    description: 'Default: false.',
  });
  await expect(request('it', { body: { size: 0 } })).rejects.toThrow('body.size');
});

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

test('files are given in base64, and sent as bytes', async () => {
  const file = { type: 'string', format: 'binary' };
  const form = taking({ properties: { note: { type: 'string' }, file } }, 'multipart/form-data', {
    file: { contentType: 'image/png' },
  });
  const { headers, body } = await (
    await open(api('/', form))
  ).request('it', { body: { note: 'é', file: '/wA=' } });
  const parts = await new Response(body, { headers }).formData();
  expect([
    parts.get('note'),
    parts.get('file').type,
    [...new Uint8Array(await parts.get('file').arrayBuffer())],
  ]).toEqual(['é', 'image/png', [255, 0]]);

  const { request } = await open(api('/', taking(file, 'application/octet-stream')));
  expect([...(await request('it', { body: '/wA=' })).body]).toEqual([255, 0]);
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

test.each([
  ['text/plain; charset=ISO-8859-1', 'latin1'],
  ['text/csv;charset="utf-16le"', 'utf16le'],
  ['text/plain', 'utf8'],
  ['text/plain; charset=none', 'utf8'],
])('an answer in %s is read as %s', (type, encoding) => {
  const reply = { status: 200, headers: { 'content-type': type }, body: Buffer.from('Größe', encoding) };
  expect(resultOf(reply).value).toBe('Größe');
});

test.each([
  ['users/:id', '/base/users/7'],
  ['/users/{id:[0-9]{1,9}}', '/base/users/7'],
  ['/users/{+id}', '/base/users/7'],
  ['@127.0.0.1:2/{id}', '/base/@127.0.0.1:2/7'],
])("a router's own path %s is called at %s", async (path, sent) => {
  const { request } = await open(api(path, { parameters: [{ name: 'id', in: 'path', type: 'integer' }] }));
  expect((await request('it', { id: 7 })).url.href).toBe(`http://127.0.0.1:1${sent}`);
});

test('a long id is taken as the text that a result gave it as, and is sent exactly', async () => {
  const id = '725653563933458433';
  const schema = { type: 'integer', format: 'int64' };
  const body = taking({ properties: { ids: { type: 'array', items: schema }, note: { type: 'string' } } });
  const { request } = await open(api('/{id}', { parameters: [{ name: 'id', in: 'path', schema }], ...body }));
  const sent = await request('it', { id, body: { ids: [id], note: id } });
  expect([sent.url.pathname, sent.body]).toEqual([`/base/${id}`, `{"ids":[${id}],"note":"${id}"}`]);
});

test('allowReserved leaves all but the characters that would end the value', async () => {
  const { request } = await open(api('/', { parameters: [{ name: 'q', in: 'query', allowReserved: true }] }));
  expect((await request('it', { q: 'a/b:c,d=%41 %&x#+' })).url.search).toBe('?q=a/b:c,d=%41%20%25%26x%23%2B');
});

test('each part of a multipart body is a file, JSON or the very text, and what has no parts is refused', async () => {
  const file = { anyOf: [{ type: 'string', format: 'binary' }, { type: 'null' }] };
  const { request } = await open(
    api('/', taking({ properties: { file, other: file } }, 'multipart/form-data')),
  );
  const { body, headers } = await request('it', {
    body: { file: 'aGk=', other: null, meta: { a: 1 }, note: 'a\nb' },
  });
  expect(
    body
      .toString()
      .split(`--${headers['content-type'].split('=')[1]}`)
      .slice(1, -1),
  ).toEqual(
    [
      'name="file"; filename="file"\r\nContent-Type: application/octet-stream\r\n\r\nhi',
      'name="meta"\r\nContent-Type: application/json\r\n\r\n{"a":1}',
      'name="note"\r\n\r\na\nb',
    ].map((part) => `\r\nContent-Disposition: form-data; ${part}\r\n`),
  );
  await expect(request('it', { body: ['a'] })).rejects.toThrow('body: is sent as a form');
  await expect(request('it', { body: { file: 'Dear all,' } })).rejects.toThrow('body.file: is a file');
});

test.each([
  [['application/json-patch+json', 'application/merge-patch+json'], 'application/merge-patch+json'],
  [['application/xml', 'text/json'], 'text/json'],
  [['application/*+json'], 'application/json'],
])('of the media types %j, a body is sent as %s', async (types, sent) => {
  const content = Object.fromEntries(types.map((type) => [type, { schema: { type: 'object' } }]));
  const { request } = await open(api('/', { requestBody: { content } }));
  expect(await request('it', { body: {} })).toMatchObject({ headers: { 'content-type': sent }, body: '{}' });
});

test('a merge patch may leave out a required field, and clear one with null', async () => {
  const schema = { properties: { name: { type: 'string' }, note: { type: 'string' } }, required: ['name'] };
  const { request } = await open(api('/', taking(schema, 'application/merge-patch+json')));
  expect((await request('it', { body: { note: null } })).body).toBe('{"note":null}');
});

test('where both kinds of patch are taken, a list is sent as a JSON Patch', async () => {
  const types = ['application/json-patch+json', 'application/merge-patch+json'];
  const content = Object.fromEntries(types.map((type) => [type, { schema: { type: 'object' } }]));
  const { request } = await open(api('/', { requestBody: { content } }));
  expect((await request('it', { body: [] })).headers['content-type']).toBe(types[0]);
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

test('a file that is given as a data URL has its type and name, which cannot be a path or end its header', async () => {
  const files = { type: 'array', items: { type: 'string', format: 'binary' } };
  const { request, inputOf } = await open(api('/', taking({ properties: { files } }, 'multipart/form-data')));
  const given = ['text/csv;name=May%202.csv', ';name=../a"%0D%0Ab', 'image/png'];
  const { body, headers } = await request('it', {
    body: { files: given.map((about) => `data:${about};base64,aGk=`) },
  });
  const sent = (await new Response(body, { headers }).formData()).getAll('files');
  expect(await Promise.all(sent.map(async (file) => [file.name, file.type, await file.text()]))).toEqual([
    ['May 2.csv', 'text/csv', 'hi'],
    ['.._a"\r\nb', 'application/octet-stream', 'hi'],
    ['files', 'image/png', 'hi'],
  ]);
  expect(inputOf('it').properties.body.description).toContain('data:image/png;name=');
});

test("an operation's header replaces its path's, in whatever case it is written", async () => {
  const header = (name, required) => ({ parameters: [{ name, in: 'header', required, schema: {} }] });
  const paths = {
    '/': { ...header('X-Region', true), get: { operationId: 'it', ...header('x-region', false) } },
  };
  const { properties, required } = (await open({ openapi: '3.0.3', paths })).inputOf('it');
  expect([Object.keys(properties), required]).toEqual([['x-region'], undefined]);
});
