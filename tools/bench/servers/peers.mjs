import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { freePort } from '../../free-port.mjs';
import { HttpClient } from '../clients/http.mjs';
import { StdioClient } from '../clients/stdio.mjs';
import { CORES, pinned } from './cores.mjs';
import { startPostgres } from './postgres.mjs';
import { accepts } from './process.mjs';

const FOLDER = fileURLToPath(new URL('../peers', import.meta.url));
const manifestOf = (folder) => JSON.parse(readFileSync(join(FOLDER, folder, 'package.json'), 'utf8'));
const { dependencies } = manifestOf('.');

function isInstalled([name, version]) {
  const folder = join('node_modules', name);
  return existsSync(join(FOLDER, folder, 'package.json')) && manifestOf(folder).version === version;
}

export function installPeers() {
  if (Object.entries(dependencies).every(isInstalled)) return;
  console.error('Installing the peers.');
  execFileSync('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'], {
    cwd: FOLDER,
    stdio: [0, 2, 2],
  });
}

/** A server's `start` gives `{ client, running }`: a client for it, and its process. */
function server(file, name, { core, isPeer } = {}) {
  const command = pinned(core, [process.execPath, join(FOLDER, file)]);
  return {
    name,
    isPeer,
    command,
    async start(stage, setup, { counted } = {}) {
      if (setup.stdio) {
        const running = stage.launch(command, { setup, piped: true });
        return { client: new StdioClient(running), running };
      }
      const port = await freePort();
      const database = setup.store === 'postgres' ? await startPostgres(stage) : setup.database;
      const running = stage.launch(command, {
        setup: { ...setup, port, database, folder: stage.folder },
        counted,
      });
      await running.until(() => accepts(port));
      return { client: new HttpClient(`http://127.0.0.1:${port}`, stage.folder), running };
    },
  };
}

const peer = (file, name) => server(file, `\`${name}\` ${dependencies[name]}`, { isPeer: true });

export const sdk1 = peer('sdk-1.mjs', '@modelcontextprotocol/sdk');
export const sdk2 = peer('sdk-2.mjs', '@modelcontextprotocol/server');
export const mcpNest = peer('mcp-nest.mjs', '@rekog/mcp-nest');
export const fastmcp = peer('fastmcp.mjs', 'fastmcp');
export const fastmcpEdge = peer('fastmcp-edge.mjs', 'fastmcp');
export const a2aSdk = peer('a2a-sdk.mjs', '@a2a-js/sdk');
export const dbos = peer('dbos.mjs', '@dbos-inc/dbos-sdk');
export const restateService = peer('restate.mjs', '@restatedev/restate-server');
export const bullmq = peer('bullmq.mjs', 'bullmq');

/** These speak no protocol: they show what HTTP and JSON alone cost. */
export const fastifyFloor = server('fastify.mjs', 'Floor: bare Fastify');
export const nestFloor = server('nest.mjs', 'Floor: Nest with one guard');

export const startFloor = server('start-floor.mjs', 'Floor: Nest, SQLite, module hooks and class-validator');

export const jsonFloor = server('json.mjs', 'Floor: JSON alone');

/** It shares the client's core, and leaves the other to the gateway. */
export const upstream = server('upstream.mjs', 'The upstream', { core: CORES.client });

const bareProxy = server('proxy.mjs', 'Floor: a bare proxy');
export const proxyFloor = {
  ...bareProxy,
  async start(stage, setup) {
    const { client } = await upstream.start(stage, setup, { counted: false });
    return bareProxy.start(stage, { ...setup, upstreamOrigin: client.origin });
  },
};

const bareQueue = server('sqlite-queue.mjs', 'Floor: one row a task, SQLite, separate worker');
export const queueFloor = {
  ...bareQueue,
  async start(stage, setup) {
    const gateway = await bareQueue.start(stage, setup);
    stage.launch(bareQueue.command, { setup: { ...setup, folder: stage.folder, isWorker: true } });
    return gateway;
  },
};
