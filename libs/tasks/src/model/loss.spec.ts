import { expect, test } from '@jest/globals';
import { Cluster, deferred, tool } from '../../fixtures/cluster.js';

/** Takes a snapshot of the store. The function that it returns goes back to it, and tells these processes. */
function snapshot({ server, clock }) {
  const saved = { records: new Map(server.records), counters: new Map(server.counters) };
  return async (...processes) => {
    await clock.advance(1);
    Object.assign(server, saved);
    for (const { store } of processes) store.losses.lastAt = clock.now();
  };
}

test.each([
  ['write', 1, 'failed:outcome_unknown'],
  ['idempotent', 2, 'completed'],
])(
  'a %s task that a rollback puts back in the queue runs %i times, and is %s',
  async (effect, times, end) => {
    const cluster = new Cluster();
    let runs = 0;
    const tools = [tool({ slow: true, effect }, () => ++runs)];
    const gateway = await cluster.start(tools, { worker: false });
    const id = await gateway.submit();
    const rollBack = snapshot(cluster);
    const worker = await cluster.start(tools);
    await rollBack(gateway, worker);
    await cluster.clock.advance(10_000);
    expect([runs, cluster.history(id).at(-1)]).toEqual([times, end]);

    const later = await gateway.submit();
    await cluster.clock.advance();
    expect(cluster.history(later).at(-1)).toBe('completed');
    cluster.checkStore();
  },
);

test('a write whose end was rolled back is outcome_unknown, and one that still runs ends as it would have', async () => {
  const cluster = new Cluster();
  const gates = [deferred(), deferred()];
  let runs = 0;
  const process = await cluster.start([tool({ slow: true }, () => gates[runs++].promise)]);
  const ids = [await process.submit(), await process.submit()];
  await cluster.clock.advance();
  const rollBack = snapshot(cluster);
  gates[0].resolve(1);
  await rollBack(process);
  await cluster.clock.advance(10_000);
  gates[1].resolve(1);
  await cluster.clock.advance();
  expect([runs, ...ids.map((id) => cluster.history(id).at(-1))]).toEqual([
    2,
    'failed:outcome_unknown',
    'completed',
  ]);
  cluster.checkStore();
});

test('a run whose steps were rolled back begins no further one', async () => {
  const cluster = new Cluster();
  const gates = [deferred(), deferred()];
  const begun = [];
  const handler = async (_, ctx) => {
    for (const [step, gate] of gates.entries()) {
      await gate.promise;
      await ctx.step(`${step}`, () => begun.push(step));
    }
  };
  const process = await cluster.start([tool({ slow: true, resumable: true }, handler)]);
  const id = await process.submit();
  await cluster.clock.advance();
  const rollBack = snapshot(cluster);
  gates[0].resolve();
  await rollBack(process);
  gates[1].resolve();
  await cluster.clock.advance(10_000);
  expect([begun, cluster.history(id).at(-1)]).toEqual([[0], 'failed:outcome_unknown']);
});

/** Runs `fault` just before the next read of a task's result, when the task has been read as completed. */
function beforeResultIsRead({ store }, fault) {
  store.logPage = async (...read) => {
    delete store.logPage;
    await fault();
    return store.logPage(...read);
  };
}

test("a parent that saw its child's end, which a failover then undid, waits for the child again", async () => {
  const cluster = new Cluster();
  const gate = deferred();
  const child = tool({ name: 'child', slow: true, effect: 'idempotent' }, () => gate.promise);
  const parent = tool({ slow: true, uses: ['child'] }, (_, ctx) => ctx.call('child'));
  const process = await cluster.start([parent, child]);
  const id = await process.submit();
  await cluster.clock.advance();
  const saved = { records: new Map(cluster.server.records), counters: new Map(cluster.server.counters) };
  const ended = { records: cluster.server.records, counters: cluster.server.counters };
  beforeResultIsRead(process, () => Object.assign(cluster.server, saved));
  gate.resolve('paid');
  await cluster.clock.advance(100);
  expect(cluster.history(id).at(-1)).toBe('running');

  // The child's worker writes the end again, since it was never acknowledged.
  Object.assign(cluster.server, ended);
  process.store.reportMissedMessages();
  await cluster.clock.advance();
  expect((await process.tasks.get(id)).result?.value).toBe('paid');
  cluster.checkStore();
});

test('a caller gets the id of a task whose result an outage keeps from being read', async () => {
  const cluster = new Cluster();
  const gate = deferred();
  const tools = [tool({ slow: true }, () => gate.promise)];
  await cluster.start(tools);
  const gateway = await cluster.start(tools, { worker: false });
  const answer = gateway.send({ wait: 5000 });
  await cluster.clock.advance(100);
  beforeResultIsRead(gateway, () => (gateway.store.isDown = true));
  gate.resolve('paid');
  const { task } = await cluster.settled(answer);
  gateway.store.isDown = false;
  expect((await gateway.tasks.get(task.id)).result.value).toBe('paid');
});
