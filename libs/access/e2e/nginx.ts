import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Agent, fetch } from 'undici';
import { describeWith } from '../../../tools/programs.mjs';
import { ROOT } from '../../../apps/e2e/src/support/processes.js';
import { until } from '../../../apps/e2e/src/support/waiting.js';

export const describeNginx = describeWith('nginx');

const documented = (page) =>
  /```nginx\n(.*?)```/s.exec(readFileSync(join(ROOT, 'docs/reference', page), 'utf8'))[1];

const SELF_SIGNED =
  'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost ' +
  '-addext subjectAltName=DNS:localhost -out cert.pem -keyout key.pem';

/**
 * Runs nginx from PATH with the first configuration in a page of the manual, in front of some gateways.
 * @param amend Changes that configuration.
 */
export async function startNginx(port, gateways, amend = (text) => text, page = 'proxy.md') {
  const folder = mkdtempSync(join(tmpdir(), 'tercet-nginx-'));
  execFileSync('openssl', SELF_SIGNED.split(' '), { cwd: folder, stdio: 'ignore' });
  const paths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path ${use};`);
  const configure = (upstreams) => {
    const site = documented(page)
      .replace(
        /(?: +server 10\..*\n)+/,
        upstreams.map(({ url }) => `server ${new URL(url).host};\n`).join(''),
      )
      .replace('listen 443', `listen 127.0.0.1:${port}`)
      .replaceAll('/etc/nginx/tls/', '');
    const main = 'daemon off; pid nginx.pid; error_log stderr notice; events {}';
    writeFileSync(
      join(folder, 'nginx.conf'),
      `${main} http { access_log off; ${paths.join(' ')}\n${amend(site)} }`,
    );
  };
  configure(gateways);

  const child = spawn('nginx', ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr'], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const ended = once(child, 'close');
  let log = '';
  child.stderr.setEncoding('utf8').on('data', (text) => (log += text));
  await until(() => log.includes('start worker process') || child.exitCode !== null);
  if (child.exitCode !== null) throw new Error(`nginx did not start:\n${log}`);

  // No connection is kept, as nginx cuts the idle ones when it reloads.
  const dispatcher = new Agent({ pipelining: 0, connect: { ca: readFileSync(join(folder, 'cert.pem')) } });
  return {
    /** Trusts its certificate. */
    fetch: (url, init) => fetch(url, { ...init, dispatcher }),
    /** Resolves when new requests go only to these gateways. */
    async route(upstreams) {
      const seen = log.length;
      configure(upstreams);
      child.kill('SIGHUP');
      await until(() => /worker process \d+ exited/.test(log.slice(seen)));
    },
    async stop() {
      await dispatcher.destroy();
      child.kill('SIGTERM');
      await ended;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
