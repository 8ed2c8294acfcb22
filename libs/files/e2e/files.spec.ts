import { createHash, randomBytes } from 'node:crypto';
import { createReadStream, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { Content, defineMiddleware } from 'tercet';
import { describeRedis, startRedis, temporaryFiles } from '#store/fixtures';
import { callerOf } from '../../../apps/e2e/src/support/caller.js';
import { useCleanup } from '../../../apps/e2e/src/support/cleanup.js';
import { http, useGateways } from '../../../apps/e2e/src/support/gateways.js';
import { ERAS, useClients } from '../../../apps/e2e/src/support/mcp-clients.js';
import { tool } from '../../../apps/e2e/src/support/tools.js';
import { describeWith } from '../../../tools/programs.mjs';
import { startSeaweedFs } from '../../../tools/seaweedfs.mjs';

const cleanUp = useCleanup();
const startGateway = useGateways();
// On a busy machine, storing a file may take longer than calls wait by default.
const start = (tools, config) => startGateway(tools, { ...config, tasks: { wait: '1m', ...config?.tasks } });
const connect = useClients();
const newPath = temporaryFiles();

const CHUNK = 2 * 2 ** 20;
const BYTES = randomBytes(2 * CHUNK + 1000);
const ABOUT = { name: 'orders.csv', mediaType: 'text/csv' };
const EXPORT = tool({}, (about) => Content.file(Readable.from([BYTES]), { ...ABOUT, ...about }));

const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');
const callOver = (gateway, body = {}) => http(`${gateway.url}/api/tools/work`, { key: 'alice', body });
const linkFrom = async (gateway, body) => (await callOver(gateway, body)).body.content[0].uri;
const complaints = ({ logs }) => logs.filter(({ level }) => ['warn', 'error', 40, 50].includes(level));

async function download(url, init) {
  const response = await fetch(url, init);
  const body = digest(Buffer.from(await response.arrayBuffer()));
  return { status: response.status, body, ...Object.fromEntries(response.headers) };
}

test("a stream comes back as a link in each protocol's own form", async () => {
  const passOn = defineMiddleware({ tools: ['work'] }, (_call, next) => next());
  const gateway = await start([EXPORT, passOn]);
  const uri = expect.stringContaining(`${gateway.url}/files/`);
  const links = [];
  for (const era of ERAS) {
    const { content } = await (await connect(era, gateway)).call('work');
    expect(content).toEqual([
      { type: 'resource_link', uri, name: 'orders.csv', mimeType: 'text/csv', size: BYTES.length },
    ]);
    links.push(content[0].uri);
  }

  const message = { messageId: 'm', role: 'ROLE_USER', parts: [{ data: { skill: 'work', input: {} } }] };
  const { task } = (await http(`${gateway.url}/a2a/message:send`, { key: 'alice', body: { message } })).body;
  const [part] = task.artifacts[0].parts;
  expect(part).toEqual({ url: uri, filename: 'orders.csv', mediaType: 'text/csv' });

  const { result } = await callerOf(gateway, 'alice').call('task_get', { task_id: task.id });
  expect(result.content).toMatchObject([{ type: 'link', uri, ...ABOUT, size: BYTES.length }]);
  for (const link of [...links, part.url, result.content[0].uri, await linkFrom(gateway)])
    expect(await download(link)).toMatchObject({ status: 200, body: digest(BYTES) });
  expect((await http(`${gateway.url}/api/tasks/${task.id}`, { key: 'bob' })).status).toBe(404);
});

test('a link serves ranges, and nothing once it is altered', async () => {
  const link = await linkFrom(await start([EXPORT]));
  const size = BYTES.length;
  for (const [range, first, last] of [
    ['0-0', 0, 0],
    [`${CHUNK - 1}-${CHUNK}`, CHUNK - 1, CHUNK],
    [`${CHUNK}-`, CHUNK, size - 1],
    ['5-99999999999', 5, size - 1],
    ['-10', size - 10, size - 1],
  ]) {
    expect(await download(link, { headers: { range: `bytes=${range}` } })).toMatchObject({
      status: 206,
      'content-range': `bytes ${first}-${last}/${size}`,
      body: digest(BYTES.subarray(first, last + 1)),
    });
  }
  const statusOf = async (headers, url = link) => (await download(url, { headers })).status;
  for (const range of [`bytes=${size}-`, 'bytes=-0']) expect(await statusOf({ range })).toBe(416);
  for (const range of ['bytes=9-1', 'bytes=0-1,4-5', 'lines=1-2'])
    expect(await statusOf({ range })).toBe(200);
  expect(await statusOf({ range: 'bytes=0-1', 'if-range': '"another"' })).toBe(200);
  expect(await download(link, { method: 'HEAD' })).toMatchObject({
    status: 200,
    'content-length': `${size}`,
  });
  expect(await statusOf({}, `${link}A`)).toBe(404);
});

test('no name or media type makes a file a page of the origin', async () => {
  const gateway = await start([EXPORT]);
  for (const mediaType of ['text/html', 'image/svg+xml', 'text/javascript', 'text/csv\r\nset-cookie: a=b']) {
    expect(await download(await linkFrom(gateway, { mediaType, name: '../é"\r\n.html' }))).toMatchObject({
      'content-type': 'application/octet-stream',
      'content-disposition': `attachment; filename=".._____.html"; filename*=UTF-8''..%2f%c3%a9%22%0d%0a.html`,
      'content-security-policy': "default-src 'none'; sandbox",
      'x-content-type-options': 'nosniff',
    });
  }
  expect(await download(await linkFrom(gateway))).toMatchObject({ 'content-type': 'text/csv' });
});

test('bytes are sent whole while they fit in limits.result, and any kind of stream is stored', async () => {
  const bodies = {
    small: () => 'small',
    large: () => BYTES,
    empty: () => Readable.from([]),
    web: () => new Blob(['wéb']).stream(),
    missing: () => createReadStream(newPath()),
  };
  const work = tool({}, ({ kind }) => Content.file(bodies[kind](), ABOUT));
  const gateway = await start([work], { limits: { result: '1MiB' } });
  expect((await callOver(gateway, { kind: 'small' })).body.content).toMatchObject([{ text: 'small' }]);
  for (const [kind, bytes] of Object.entries({ large: BYTES, empty: '', web: 'wéb' }))
    expect(await download(await linkFrom(gateway, { kind }))).toMatchObject({
      status: 200,
      body: digest(bytes),
    });
  expect((await callOver(gateway, { kind: 'missing' })).status).toBe(500);
});

test('under tasks.encrypt neither the folder nor the store shows a file or its name, and damage is never served', async () => {
  const [files, store] = [newPath(), newPath()];
  const gateway = await start([EXPORT], {
    files,
    store,
    secrets: ['s'.repeat(32)],
    tasks: { encrypt: true },
  });
  const link = await linkFrom(gateway);
  expect(await download(link)).toMatchObject({ body: digest(BYTES) });
  const chunks = readdirSync(files).map((name) => join(files, name));
  expect(chunks.map((chunk) => readFileSync(chunk).includes(BYTES.subarray(0, 16)))).toEqual([
    false,
    false,
    false,
  ]);
  const stored = Buffer.concat([store, `${store}-wal`].map((path) => readFileSync(path)));
  expect(['file/', 'orders.csv', '"key":'].map((text) => stored.includes(text))).toEqual([
    true,
    false,
    false,
  ]);

  writeFileSync(chunks[1], readFileSync(chunks[0]));
  await expect(download(link)).rejects.toThrow();
  rmSync(chunks[0]);
  expect(await download(link)).toMatchObject({ status: 500 });
});

describeRedis('replicas', () => {
  test('are told when they do not share their folder', async () => {
    const { url: store } = await cleanUp(startRedis());
    const files = newPath();
    const [first, second] = [
      await start([EXPORT], { store, files }),
      await start([EXPORT], { store, files }),
    ];
    const link = (await linkFrom(first)).replace(first.url, second.url);
    expect(await download(link)).toMatchObject({ body: digest(BYTES) });
    expect(complaints(second)).toEqual([]);

    const third = await start([EXPORT], { store });
    expect(complaints(third)).toMatchObject([{ msg: expect.stringContaining('on some replicas only') }]);
    await Promise.all([first, second, third].map((gateway) => gateway.stop()));
  });
});

describeWith('weed')('in a bucket', () => {
  const before = { ...process.env };
  let s3;
  beforeAll(async () => void (s3 = await startSeaweedFs()));
  beforeEach(() => void Object.assign(process.env, s3.env));
  afterAll(() => ((process.env = before), s3?.stop()));

  test('a file is stored under the prefix, served with ranges, and erased', async () => {
    const gateway = await start([EXPORT], { files: 's3://results/prod/' });
    const link = await linkFrom(gateway);
    expect(await s3.keys()).toEqual([0, 1, 2].map((index) => expect.stringMatching(`^prod/.*\\.${index}$`)));
    expect(await download(link)).toMatchObject({ body: digest(BYTES) });
    expect(await download(link, { headers: { range: 'bytes=-5' } })).toMatchObject({
      body: digest(BYTES.subarray(-5)),
    });

    await http(`${gateway.adminUrl}/api/erase`, { key: 'olga', body: { caller: 'key:alice' } });
    expect([await s3.keys(), (await download(link)).status, complaints(gateway)]).toEqual([[], 404, []]);
  });

  test('a wrong key is reported at the start, and a missing one stops it', async () => {
    process.env.AWS_SECRET_ACCESS_KEY = 'wrong';
    const gateway = await start([EXPORT], { files: 's3://results' });
    expect(JSON.stringify(complaints(gateway))).toMatch('403 SignatureDoesNotMatch');
    delete process.env.AWS_SECRET_ACCESS_KEY;
    await expect(start([EXPORT], { files: 's3://results' })).rejects.toThrow('needs AWS_ACCESS_KEY_ID and');
  });
});
