import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const FLAGS = ['--config', path('tercet.yaml'), '--listen', '0', '--admin-listen', '0'];

async function start(app, args, env) {
  const child = spawn(process.execPath, [path(`../../dist/apps/${app}/src/main.js`), ...args, ...FLAGS], {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  process.on('exit', () => child.kill('SIGKILL'));
  for await (const line of createInterface(child.stdout)) {
    const { msg, url } = JSON.parse(line);
    if (msg !== 'Ready.') continue;
    setImmediate(() => child.stdout.resume());
    return { child, url };
  }
  throw new Error(`${app} did not start.`);
}

/** Starts one process with every part or, if `apart`, the three gateway apps and the worker. */
export async function deploy(env, apart) {
  const servers = await Promise.all(
    apart
      ? ['mcp-gateway', 'a2a-gateway', 'anp-gateway', 'worker'].map((app) => start(app, [], env))
      : [start('cli', ['serve'], env)],
  );
  const [mcp, a2a = mcp, anp = mcp] = servers.map(({ url }) => url);
  return {
    ...{ mcp, a2a, anp },
    pids: servers.map(({ child }) => child.pid).join(' '),
    kill: () => Promise.all(servers.map(({ child }) => child.kill('SIGKILL') && once(child, 'exit'))),
  };
}
