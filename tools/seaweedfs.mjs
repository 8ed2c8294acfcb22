import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { AwsClient } from 'aws4fetch';
import { freePort } from './free-port.mjs';
import { onPath } from './programs.mjs';
import { until } from './until.mjs';

/** Starts SeaweedFS on loopback, with an empty bucket called `results` that takes only signed requests. */
export async function startSeaweedFs() {
  const cwd = mkdtempSync(join(tmpdir(), 'tercet-s3-'));
  const [accessKey, secretKey] = ['tercet', 'a-secret-for-tests'];
  const identity = { name: 'tercet', credentials: [{ accessKey, secretKey }], actions: ['Admin'] };
  writeFileSync(join(cwd, 's3.json'), JSON.stringify({ identities: [identity] }));

  const flags = { dir: cwd, ip: '127.0.0.1', 'ip.bind': '127.0.0.1', 'master.telemetry': false };
  for (const part of ['master', 'volume', 'filer', 's3'])
    for (const port of ['port', 'port.grpc']) flags[`${part}.${port}`] = await freePort();
  Object.assign(flags, {
    s3: true,
    's3.config': 's3.json',
    's3.port.iceberg': 0,
    's3.localSocket': 's3.sock',
    'filer.localSocket': 'filer.sock',
  });
  Object.assign(flags, { 'master.volumeSizeLimitMB': 256, 'volume.max': 20, 'master.peers': 'none' });
  const args = Object.entries(flags).map(([name, value]) => `-${name}=${value}`);
  const server = spawn(onPath('weed'), ['server', ...args], { cwd, env: { TMPDIR: cwd }, stdio: 'ignore' });
  const closed = once(server, 'close');
  const stop = async () => {
    server.kill('SIGKILL');
    await closed;
    rmSync(cwd, { recursive: true, force: true });
  };

  const url = `http://127.0.0.1:${flags['s3.port']}`;
  const client = new AwsClient({ accessKeyId: accessKey, secretAccessKey: secretKey, service: 's3' });
  const send = async (method, path, body) => (await client.fetch(url + path, { method, body })).ok;
  try {
    await until(() => send('PUT', '/results'), 50_000);
    // The first object waits for a volume to be made.
    await until(() => send('PUT', '/results/first', Buffer.alloc(2 ** 20)), 50_000);
    await send('DELETE', '/results/first');
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    env: { AWS_ENDPOINT_URL_S3: url, AWS_ACCESS_KEY_ID: accessKey, AWS_SECRET_ACCESS_KEY: secretKey },
    async keys() {
      const listing = await (await client.fetch(`${url}/results?list-type=2`)).text();
      return [...listing.matchAll(/<Key>(.*?[^/])<\/Key>/g)].map(([, key]) => key);
    },
    stop,
  };
}
