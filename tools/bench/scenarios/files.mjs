import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { startSeaweedFs } from '../../seaweedfs.mjs';
import { afresh } from '../servers/stage.mjs';
import { tercet } from '../servers/tercet.mjs';
import { row } from './row.mjs';

const BYTES = 1e9;
const config = { modules: [fileURLToPath(new URL('../fixtures/files.ts', import.meta.url))] };

/** Has a file of that size made, and gives the path of its link. */
async function makeFile(client, bytes) {
  const read = async (exchange) => JSON.parse((await client.send(exchange)).text);
  const headers = { 'content-type': 'application/json' };
  let task = await read({ path: '/api/tools/zeros', headers, body: JSON.stringify({ bytes }), status: 202 });
  while (task.next) task = await read({ path: `/api/tasks/${task.task_id}?wait_ms=25000` });
  if (task.error) throw new Error(task.error.message);
  return new URL(task.result.content[0].uri).pathname;
}

async function download(client, path, bytes) {
  let received = 0;
  for await (const chunk of await client.open({ path })) received += chunk.length;
  if (received !== bytes) throw new Error(`${received} of ${bytes} bytes arrived.`);
}

/** Memory is the peak above that of the same process at rest, after one small file. */
const largeResult = {
  columns: { storing: 'Storing adds MB', serving: 'Serving adds MB', cpu: 'CPU s for both' },
  defaults: { rounds: 3 },

  open: afresh(async (stage, { server, setup }) => {
    const bucket = setup.config.files && (await startSeaweedFs());
    if (bucket) stage.use({ close: bucket.stop });
    const { client } = await server.start(stage, { ...setup, env: bucket?.env });
    await download(client, await makeFile(client, 1), 1);
    await sleep(2000);
    const [atRest, cpuBefore] = [stage.residentMegabytes(), stage.cpuMicroseconds()];
    let peak = atRest;
    const timer = setInterval(() => (peak = Math.max(peak, stage.residentMegabytes())), 5);
    try {
      const path = await makeFile(client, BYTES);
      const storing = peak - atRest;
      peak = atRest;
      await download(client, path, BYTES);
      return { storing, serving: peak - atRest, cpu: (stage.cpuMicroseconds() - cpuBefore) / 1e6 };
    } finally {
      clearInterval(timer);
    }
  }),
};

export const files = {
  'large-result': {
    about: 'A result of 1 GB, stored and then downloaded. The bucket needs SeaweedFS on the PATH',
    measure: largeResult,
    groups: [
      [
        row(tercet, undefined, 'a folder', { tools: 1, config }),
        row(tercet, undefined, 'a bucket', { tools: 1, config: { ...config, files: 's3://results' } }),
      ],
    ],
    optIn: true,
  },
};
