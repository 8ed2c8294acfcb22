import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { freePort } from '../../free-port.mjs';
import { HttpClient } from '../clients/http.mjs';
import { restateService } from './peers.mjs';

const PACKAGE = `@restatedev/restate-server-${process.platform}-${process.arch}`;
const PROGRAM = fileURLToPath(
  new URL(`../peers/node_modules/${PACKAGE}/bin/restate-server`, import.meta.url),
);

/** Restate's server with its default settings, so its log is synced, in front of a process that runs the steps. */
export const restate = {
  name: restateService.name,
  isPeer: true,

  async start(stage, setup) {
    const service = await restateService.start(stage, setup);
    const env = {
      RESTATE_BASE_DIR: join(stage.folder, 'restate'),
      RESTATE_LISTEN_MODE: 'tcp',
      RESTATE_ADVERTISED_HOST: '127.0.0.1',
      RESTATE_LOG_FILTER: 'warn',
      RESTATE_DISABLE_TELEMETRY: 'true',
      AWS_EC2_METADATA_DISABLED: 'true',
    };
    async function listen(prefix) {
      const address = `127.0.0.1:${await freePort()}`;
      env[`${prefix}BIND_ADDRESS`] = address;
      env[`${prefix}ADVERTISED_ADDRESS`] = `http://${address}`;
      return new HttpClient(`http://${address}`, stage.folder);
    }
    await listen('RESTATE_');
    const [admin, client] = [await listen('RESTATE_ADMIN__'), await listen('RESTATE_INGRESS__')];

    const running = stage.launch([PROGRAM, '--no-logo'], { spawnOptions: { env } });
    const body = JSON.stringify({ uri: service.client.origin });
    await running.until(() => admin.send({ path: '/deployments', body, status: [200, 201] }));
    await running.until(() => client.send({ path: '/anp/rpc', body: '{"params":{}}' }));
    return { client, running };
  },
};
