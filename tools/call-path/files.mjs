import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { SourceMap } from 'node:module';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { stringify } from 'yaml';
import { ROOT } from '../checkout.mjs';
import { freePort } from '../free-port.mjs';
import { until } from '../until.mjs';

const KEY = 'call-path-key';
const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

async function call(url) {
  const response = await fetch(url, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${KEY}`,
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
      'mcp-protocol-version': '2025-11-25',
    },
    body: JSON.stringify({
      jsonrpc: '2.0',
      id: 1,
      method: 'tools/call',
      params: { name: 'greet', arguments: { name: 'Ada' } },
    }),
  });
  const text = await response.text();
  if (!text.includes('Hello, Ada')) throw new Error(`The call failed: ${text}`);
  return true;
}

const DIST = pathToFileURL(join(ROOT, 'dist/')).href;

/** The file in which a function was written. In dist it may be part of a bundle. */
function sourceOf({ url, startOffset }) {
  const file = fileURLToPath(url);
  const lines = readFileSync(file, 'utf8').slice(0, startOffset).split('\n');
  const map = new SourceMap(JSON.parse(readFileSync(`${file}.map`, 'utf8')));
  const { originalSource } = map.findEntry(lines.length - 1, lines.at(-1).length);
  return relative(ROOT, join(file, '..', originalSource));
}

/** The stored audit trail gets its records a batch at a time, though it then counts once for each. */
const BATCHED = 'libs/telemetry/src/trail/';

/**
 * The source files in which V8's coverage counts a function for every quick `tools/call`: one with an API key, a
 * rate limit, a class-validator input, an async handler, metrics and audit. Work that many calls share, such as a timer's, is left out.
 */
export async function filesOfQuickCall(calls = 200) {
  const folder = mkdtempSync(join(tmpdir(), 'tercet-call-path-'));
  const listen = `127.0.0.1:${await freePort()}`;
  const settings = {
    listen,
    admin: { listen: 0 },
    modules: [beside('fixtures/greet.ts')],
    auth: { apiKeys: [{ id: 'ada', key: KEY }] },
    expose: [{ tools: ['greet'], to: ['key:ada'], rateLimit: '1000000/s' }],
  };
  writeFileSync(join(folder, 'tercet.yaml'), stringify(settings));
  const args = [
    '--no-opt',
    '--import',
    beside('coverage.mjs'),
    join(ROOT, 'dist/apps/mcp-gateway/src/main.js'),
  ];
  const gateway = spawn(process.execPath, args, {
    cwd: folder,
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  const takeCoverage = async () => {
    gateway.send('take');
    return (await once(gateway, 'message'))[0];
  };
  try {
    await until(() => call(`http://${listen}/mcp`));
    await takeCoverage();
    for (let made = 0; made < calls; made++) await call(`http://${listen}/mcp`);
    const functions = (await takeCoverage()).filter(
      ({ url, count }) => url.startsWith(DIST) && count >= calls,
    );
    return [...new Set(functions.map(sourceOf))]
      .filter((file) => !file.startsWith('node_modules') && !file.startsWith(BATCHED))
      .sort();
  } finally {
    gateway.kill('SIGKILL');
    await once(gateway, 'close');
    rmSync(folder, { recursive: true, force: true });
  }
}
