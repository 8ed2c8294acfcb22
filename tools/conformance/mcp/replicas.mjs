import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import { pipeline } from 'node:stream';
import { fileURLToPath } from 'node:url';

export const CLI = fileURLToPath(new URL('../../../dist/apps/cli/src/main.js', import.meta.url));

/** Runs `tercet serve` until this process exits, and resolves to its URL. */
export function serve(config, env) {
  const flags = ['--config', config, '--listen', '0', '--admin-listen', '0'];
  const child = spawn(process.execPath, [CLI, 'serve', 'mcp', 'worker', ...flags], {
    cwd: dirname(config),
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  process.prependListener('exit', () => child.kill('SIGKILL'));
  return new Promise((resolve, reject) => {
    child.on('exit', () => reject(new Error(`tercet serve did not start on ${config}.`)));
    createInterface(child.stdout).on('line', (line) => {
      const { msg, url } = JSON.parse(line);
      if (msg === 'Ready.') resolve(url);
    });
  });
}

/** A proxy that sends each request to the next replica, whatever its connection or session. */
export async function roundRobin(replicas) {
  let turn = 0;
  const proxy = createServer((incoming, outgoing) => {
    const { method, url, headers } = incoming;
    const forwarded = request(
      replicas[turn++ % replicas.length] + url,
      { method, headers, agent: false },
      (reply) => {
        outgoing.writeHead(reply.statusCode, reply.headers);
        pipeline(reply, outgoing, () => undefined);
      },
    );
    forwarded.on('error', () => outgoing.destroy());
    outgoing.on('close', () => forwarded.destroy());
    incoming.pipe(forwarded);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${proxy.address().port}`;
}
