import fc from 'fast-check';
import { api, open, taking } from '../../../fixtures/descriptions.js';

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
