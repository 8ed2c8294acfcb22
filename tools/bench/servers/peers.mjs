import { execFileSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { freePort } from '../../free-port.mjs';
import { accepts } from './process.mjs';

const FOLDER = fileURLToPath(new URL('../peers', import.meta.url));
const { dependencies } = JSON.parse(readFileSync(join(FOLDER, 'package.json'), 'utf8'));

const changedAt = (file) => statSync(join(FOLDER, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;

export function installPeers() {
  if (changedAt('node_modules/.package-lock.json') >= changedAt('package-lock.json')) return;
  console.error('Installing the peers.');
  execFileSync('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'], {
    cwd: FOLDER,
    stdio: [0, 2, 2],
  });
}

function server(role, file, name) {
  return {
    role,
    name,
    async start(stage, setup, core) {
      const port = await freePort();
      const running = stage.launch([process.execPath, join(FOLDER, file)], {
        core,
        setup: { ...setup, port },
      });
      await running.until(() => accepts(port));
      return { origin: `http://127.0.0.1:${port}`, headers: {}, startedAt: running.startedAt };
    },
  };
}

const peer = (file, name) => server('peer', file, `${name} ${dependencies[name]}`);

export const sdk1 = peer('sdk-1.mjs', '@modelcontextprotocol/sdk');
export const sdk2 = peer('sdk-2.mjs', '@modelcontextprotocol/server');
export const mcpNest = peer('mcp-nest.mjs', '@rekog/mcp-nest');
export const fastmcp = peer('fastmcp.mjs', 'fastmcp');
export const a2aSdk = peer('a2a-sdk.mjs', '@a2a-js/sdk');

/** These speak no protocol: they show what HTTP and JSON alone cost. */
export const floors = [
  server('floor', 'fastify.mjs', 'Floor: bare Fastify'),
  server('floor', 'nest.mjs', 'Floor: Nest with one guard'),
];
