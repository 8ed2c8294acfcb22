import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import https from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { RequestAborter, Outbound } from './index.js';

// Every name resolves to this file's own listener, so nothing else is dialled even if the guard breaks.
const loopback = async () => ['127.0.0.1'];
let server, port, origin, handle, seen, outbound;

beforeEach(async () => {
  seen = [];
  handle = (_request, response) => response.end('hello');
  server = createServer((request, response) => {
    seen.push(request.url);
    handle(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  port = server.address().port;
  origin = `http://allowed.test:${port}`;
  outbound = new Outbound({ allow: [`allowed.test:${port}`] }, { resolve: loopback });
});

afterEach(async () => {
  await outbound.close();
  server.close().closeAllConnections();
});

const viaFetch = (method) => async (url, options) => {
  const response = await outbound[method](url, options);
  return { status: response.status, body: await response.text() };
};
const viaRequest = (method) => async (url, options) => {
  const { status, body } = await outbound[method](url, options);
  return { status, body: body.toString() };
};
const guarded = { fetch: viaFetch('fetch'), request: viaRequest('request') };
const trusted = { trusted: viaFetch('trusted'), trustedRequest: viaRequest('trustedRequest') };

describe.each(Object.entries({ ...guarded, ...trusted }))('%s', (_name, send) => {
  it('has a User-Agent, which a request may replace', async () => {
    handle = ({ headersDistinct }, response) => response.end(headersDistinct['user-agent']?.join());
    expect((await send(origin)).body).toMatch(/^\w+$/);
    expect((await send(origin, { headers: { 'user-agent': 'shop/2' } })).body).toBe('shop/2');
  });

  it('carries the method, query, headers and body, and takes any status for an answer', async () => {
    handle = async (request, response) => {
      response
        .writeHead(418)
        .end([request.method, request.url, request.headers.tag, await text(request)].join(' '));
    };
    expect(await send(`${origin}/a?b=1`, { method: 'POST', headers: { tag: 'x' }, body: 'é' })).toEqual({
      status: 418,
      body: 'POST /a?b=1 x é',
    });
  });

  it('follows no redirect', async () => {
    handle = (_request, response) => response.writeHead(307, { location: '/next' }).end();
    await expect(send(origin)).rejects.toMatchObject({ reason: 'redirect', sent: true });
    expect(seen).toEqual(['/']);
  });

  it('takes an answer of exactly maxBytes, and none longer', async () => {
    expect(await send(origin, { maxBytes: 5 })).toEqual({ status: 200, body: 'hello' });
    await expect(send(origin, { maxBytes: 4 })).rejects.toMatchObject({ reason: 'too_large', sent: true });
  });

  it('gives up on a body that never ends', async () => {
    handle = (_request, response) => response.write('a');
    await expect(send(origin, { timeout: 100 })).rejects.toMatchObject({ reason: 'timeout' });
  });

  it('never sends a request that timed out while connecting', async () => {
    let release;
    const held = new Promise((resolve) => (release = resolve));
    outbound = new Outbound({ allow: ['127.0.0.1'] }, { resolve: () => held.then(loopback) });
    await expect(send(`${origin}/late`, { timeout: 20 })).rejects.toMatchObject({
      reason: 'timeout',
      sent: false,
    });
    release();
    await send(`${origin}/next`);
    expect(seen).toEqual(['/next']);
  });

  it('reports a connection that was cut as sent', async () => {
    handle = (request) => request.socket.destroy();
    await expect(send(origin, { method: 'POST' })).rejects.toMatchObject({
      reason: 'interrupted',
      sent: true,
    });
    expect(seen).toEqual(['/']);
  });

  it('reports a failed handshake as not sent, naming no address', async () => {
    await expect(send(origin.replace('http', 'https'))).rejects.toMatchObject({
      reason: 'unreachable',
      sent: false,
      message: 'The server could not be reached.',
    });
  });

  it("throws the reason of the caller's own signal", async () => {
    const abort = new AbortController();
    const reason = new Error('enough');
    handle = () => abort.abort(reason);
    await expect(send(origin, { signal: abort.signal })).rejects.toBe(reason);
    await expect(send(origin, { signal: abort.signal })).rejects.toBe(reason);
    expect(seen).toEqual(['/']);
  });
});

describe.each(Object.entries(guarded))('the guard of %s', (_name, send) => {
  it.each(['other.test', '127.0.0.1'])('refuses %s, even after a trusted call there', async (host) => {
    await trusted.trusted(`http://${host}:${port}/trusted`);
    await expect(send(`http://${host}:${port}`)).rejects.toMatchObject({ reason: 'refused', sent: false });
    expect(seen).toEqual(['/trusted']);
  });

  it('judges the address that is dialled, not the one that was checked', async () => {
    let address = '::1';
    outbound = new Outbound({ allow: ['::1'] }, { resolve: async () => [address] });
    await outbound.check(origin);
    address = '127.0.0.1';
    await expect(send(origin)).rejects.toMatchObject({ reason: 'refused', sent: false });
    expect(seen).toEqual([]);
  });
});

test('a cutoff ends the exchange that is under way, and lets no other begin', async () => {
  const signal = new RequestAborter();
  const reason = new Error('enough');
  handle = () => signal.abort(reason);
  await expect(guarded.request(origin, { signal })).rejects.toBe(reason);
  await expect(guarded.request(origin, { signal })).rejects.toBe(reason);
  expect(seen).toEqual(['/']);
});

test("TLS works with a trusted certificate for the URL's own name, and with no other", async () => {
  const run = promisify(execFile);
  const folder = mkdtempSync(join(tmpdir(), 'tercet-'));
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=tercet ' +
    '-addext subjectAltName=DNS:allowed.test -keyout key -out cert';
  await run('openssl', request.split(' '), { cwd: folder });
  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(folder, name)));
  const secure = https.createServer({ key, cert }, ({ socket }, response) => response.end(socket.servername));
  await once(secure.listen(0, '127.0.0.1'), 'listening');
  const { port } = secure.address();

  // Node reads its extra authorities only as it starts.
  const client = `
    const { Outbound } = await import('#outbound');
    const outbound = new Outbound({ allow: ['127.0.0.1'] }, { resolve: async () => ['127.0.0.1'] });
    for (const way of ['fetch', 'request', 'trusted', 'trustedRequest'])
      for (const host of ['allowed.test', 'other.test'])
        console.log(await outbound[way]('https://' + host + ':${port}').then(
          (answer) => answer.text?.() ?? String(answer.body),
          ({ reason }) => reason,
        ));
    await outbound.close();`;
  try {
    const { stdout } = await run(process.execPath, ['--input-type=module', '-e', client], {
      cwd: new URL('.', import.meta.url),
      env: { ...process.env, NODE_EXTRA_CA_CERTS: join(folder, 'cert') },
    });
    expect(stdout).toBe('allowed.test\nunreachable\n'.repeat(4));
    await expect(trusted.trustedRequest(`https://allowed.test:${port}`)).rejects.toMatchObject({
      sent: false,
      message: expect.stringMatching(/certificate is not accepted.*NODE_EXTRA_CA_CERTS/),
      cause: { code: 'DEPTH_ZERO_SELF_SIGNED_CERT' },
    });
  } finally {
    secure.close();
    rmSync(folder, { recursive: true });
  }
});

describe('fetch', () => {
  it('counts decompressed bytes', async () => {
    handle = (_request, response) => {
      response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(Buffer.alloc(2 ** 20 + 1)));
    };
    await expect(guarded.fetch(origin)).rejects.toMatchObject({ reason: 'too_large' });
  });

  it('streams a body, and hangs up when the reader cancels', async () => {
    let closed;
    handle = (_request, response) => {
      closed = once(response, 'close');
      response.write('first');
    };
    const { fetch } = outbound;
    const reader = (await fetch(new Request(origin), { timeout: Infinity })).body.getReader();
    expect(Buffer.from((await reader.read()).value).toString()).toBe('first');
    await reader.cancel();
    await closed;
  });

  it('follows a redirect on request only where the URL is trusted', async () => {
    handle = ({ url }, response) => response.writeHead(url === '/' ? 302 : 204, { location: '/next' }).end();
    await expect(guarded.fetch(origin, { redirect: 'follow' })).rejects.toMatchObject({ reason: 'redirect' });
    expect(await trusted.trusted(origin, { redirect: 'follow' })).toEqual({ status: 204, body: '' });
  });
});
