import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { request } from 'undici';
import { stringify } from 'yaml';
import { freePort } from '../../free-port.mjs';
import { startIssuer } from './issuer.mjs';
import { accepts } from './process.mjs';

const CLI = fileURLToPath(new URL('../../../dist/apps/cli/src/main.js', import.meta.url));
const TOOLS = fileURLToPath(new URL('../fixtures/tools.ts', import.meta.url));
const KEY = randomBytes(24).toString('hex');

/** Everything that this leaves out, logs and metrics included, stays at its default. */
export function tercetCommand(stage, verb, config) {
  const file = join(stage.folder, 'tercet.yaml');
  const shipped = {
    name: 'bench',
    modules: [TOOLS],
    auth: { apiKeys: [{ id: 'bench', key: KEY }] },
    // Every call is counted against the limit, which no run can reach.
    expose: [{ tools: ['lookup_*'], to: ['key:bench', 'jwt:corp/bench', 'local'], rateLimit: '1000000/s' }],
  };
  writeFileSync(file, stringify({ ...shipped, ...config }));
  return [process.execPath, CLI, verb, '--config', file];
}

async function startRedis(stage) {
  const port = await freePort();
  const durable = ['--appendonly', 'yes', '--save', '', '--dir', stage.folder];
  await stage
    .launch(['redis-server', '--bind', '127.0.0.1', '--port', `${port}`, ...durable])
    .until(() => accepts(port));
  return `redis://127.0.0.1:${port}`;
}

async function isReady(origin) {
  const { statusCode, body } = await request(`${origin}/readyz`);
  await body.dump();
  if (statusCode !== 200) throw new Error(`/readyz answered ${statusCode}`);
}

export const tercet = {
  role: 'tercet',
  name: 'Tercet',
  async start(stage, setup, core) {
    const store = setup.store === 'redis' ? await startRedis(stage) : undefined;
    const listen = `127.0.0.1:${await freePort()}`;
    const admin = { listen: `127.0.0.1:${await freePort()}` };
    const issuer = setup.credential === 'jwt' ? await startIssuer() : undefined;
    const auth = issuer && { auth: { jwt: [issuer.entry] } };
    const command = tercetCommand(stage, 'serve', { listen, admin, store, ...auth, ...setup.config });
    const running = stage.launch(command, { core, setup });
    const origin = `http://${listen}`;
    await running.until(() => isReady(origin));
    return {
      origin,
      headers: { authorization: `Bearer ${issuer?.token ?? KEY}` },
      startedAt: running.startedAt,
    };
  },
};
