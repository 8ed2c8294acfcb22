import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { keyHolder } from '../servers/callers.mjs';
import { cancel, submit } from '../task-calls.mjs';
import { anp } from '../traffic.mjs';
import { CONNECTIONS } from './load.mjs';

const REST_MS = 2000;

function needFiles(count) {
  const allowed = Number(/^Max open files\s+(\d+)/m.exec(readFileSync('/proc/self/limits', 'utf8'))[1]);
  if (allowed < count)
    throw new Error(`This needs ${count} open files, and may have ${allowed}. Raise ulimit -n.`);
}

async function forEach(items, work) {
  const queue = items.values();
  const connection = async () => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: CONNECTIONS }, connection));
}

/** Starts a task that stays unfinished, and waits for the first event of its stream. */
async function watch(watcher, subscription) {
  watcher.id = await submit(watcher.client, anp('hold', {}, '"task_id"'));
  const { body } = await watcher.client.open(subscription(watcher.id));
  let text = '';
  body.on('data', (chunk) => (text += chunk)).on('error', () => {});
  watcher.heard = new Promise((resolve) => body.on('close', () => resolve(text)));
  await once(body, 'data');
}

/**
 * Each stream follows a task of its own, and each of the keys has an equal share. Memory is the gateway's alone. The
 * tasks are then canceled: a stream that does not tell of it was not really open.
 */
export const streams = {
  columns: { memory: 'Memory MB', before: 'With no streams MB', each: 'kB a stream', opened: 'Opened in s' },
  defaults: { rounds: 1 },

  async open(stage, { server, traffic: subscription, setup }) {
    needFiles(setup.streams + 200);
    const { client, running } = await server.start(stage, setup);
    const before = running.residentMegabytes();

    return async () => {
      const start = performance.now();
      const watchers = Array.from({ length: setup.streams }, (_, index) => ({
        client: client.as(keyHolder(index % setup.keys)),
      }));
      await forEach(watchers, (watcher) => watch(watcher, subscription));
      const opened = (performance.now() - start) / 1000;
      await sleep(REST_MS);
      const memory = running.residentMegabytes();

      await forEach(watchers, async ({ client, id, heard }) => {
        await cancel(client, id);
        const text = await heard;
        if (!/canceled/i.test(text)) throw new Error(`A stream did not tell of its task's end: ${text}`);
      });
      return { memory, before, each: ((memory - before) * 1000) / setup.streams, opened };
    };
  },
};
