import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { stringify } from 'yaml';
import { freePort } from '../../free-port.mjs';
import { HttpClient } from '../clients/http.mjs';
import { StdioClient } from '../clients/stdio.mjs';
import { toolName, UPSTREAM } from '../workload.mjs';
import { callers } from './callers.mjs';
import { upstream } from './peers.mjs';
import { startPostgres } from './postgres.mjs';
import { accepts } from './process.mjs';

const CLI = fileURLToPath(new URL('../../../dist/apps/cli/src/main.js', import.meta.url));
const fixture = (name) => fileURLToPath(new URL(`../fixtures/${name}.ts`, import.meta.url));
const freeAddress = async () => `127.0.0.1:${await freePort()}`;

export async function startRedis(stage) {
  const port = await freePort();
  const durable = ['--appendonly', 'yes', '--save', '', '--dir', stage.folder];
  await stage
    .launch(['redis-server', '--bind', '127.0.0.1', '--port', `${port}`, ...durable])
    .until(() => accepts(port));
  return (stage.database = `redis://127.0.0.1:${port}`);
}

/** Starts an empty store of this kind, and gives its location. */
export const startStore = (stage, kind) =>
  ({ redis: startRedis, postgres: startPostgres })[kind]?.(stage) ?? join(stage.folder, 'state.db');

async function mount(stage, { upstream: transport, tools, sessions, objects }) {
  if (transport === 'http') {
    const { client } = await upstream.start(stage, { tools, sessions, objects }, { counted: false });
    return { mcp: `${client.origin}/mcp` };
  }
  const [command, ...args] = upstream.command;
  return { command, args, env: { BENCH_SETUP: JSON.stringify({ tools, stdio: true }) } };
}

/** Each rule after the first gives one tool to one team. Every call is counted against a limit that no run can reach. */
function whitelist({ tools, rules = 1, when }) {
  return Array.from({ length: rules }, (_, index) =>
    index === 0
      ? { tools: ['*'], to: ['group:bench', 'local'], when, rateLimit: '1000000/s' }
      : { tools: [toolName(index % tools)], to: [`group:team-${index}`] },
  );
}

/** Everything that this leaves out, logs and metrics included, stays at its default. */
async function configure(stage, setup, admission) {
  const config = {
    name: 'bench',
    listen: await freeAddress(),
    modules: [fixture('tools'), ...(setup.behaviors ? [fixture('behaviors')] : [])],
    store: await { redis: startRedis, postgres: startPostgres }[setup.store]?.(stage),
    upstreams: setup.upstream && { [UPSTREAM]: await mount(stage, setup) },
    expose: whitelist(setup),
    ...admission,
    ...setup.config,
  };
  const file = join(stage.folder, 'tercet.yaml');
  writeFileSync(file, stringify(config));
  return { origin: `http://${config.listen}`, command: [process.execPath, CLI], flags: ['--config', file] };
}

export const tercet = {
  name: '**Tercet**',

  async start(stage, setup) {
    const caller = await callers[setup.caller ?? 'key'](setup);
    const { origin, command, flags } = await configure(stage, setup, caller.config);
    if (setup.stdio) {
      const running = stage.launch([...command, 'stdio', ...flags], { setup, piped: true });
      return { client: new StdioClient(running), running };
    }

    async function serve(admin, ...parts) {
      const running = stage.launch([...command, 'serve', ...parts, ...flags, '--admin-listen', admin], {
        setup,
      });
      const probed = new HttpClient(parts.includes('worker') ? `http://${admin}` : origin);
      await running.until(() => probed.send({ path: '/readyz' }));
      return running;
    }

    const admin = await freeAddress();
    const running = await serve(admin, ...(setup.separateWorker ? ['mcp', 'a2a', 'anp', 'rest'] : []));
    if (setup.separateWorker) await serve(await freeAddress(), 'worker');
    const client = await caller.enter(new HttpClient(origin, stage.folder));
    if (setup.upstream)
      await running.until(() => client.send({ path: '/api/tools', expect: [`"${UPSTREAM}_`] }));
    return { client, running, admin: new HttpClient(`http://${admin}`, stage.folder, client.caller) };
  },
};
