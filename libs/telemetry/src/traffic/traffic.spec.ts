import { afterEach, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { TercetError } from '#core';
import { harness } from '../../../store/fixtures/harness.js';
import { temporaryFiles } from '../../../store/fixtures/index.js';
import { Metrics } from '../metrics.js';
import { TrafficRecorder } from './recorder.js';

const stores = harness();
const newLocation = temporaryFiles();
const recorders = [];
afterEach(() => Promise.all(recorders.splice(0).map((recorder) => recorder.close())));

const START = 1_800_000_000_000;
const near = (ms) => ({ asymmetricMatch: (found) => Math.abs(found / ms - 1) < 0.05 });

/** Processes on one store, whose clock the test sets. */
async function deployment() {
  const real = await stores.open(newLocation());
  const state = { now: START, isDown: false };
  const orDown =
    (method) =>
    (...args) =>
      state.isDown ? Promise.reject(new TercetError('unavailable', 'Down.')) : real[method](...args);
  const store = { now: () => state.now, update: orDown('update'), range: orDown('range') };
  const join = (process, readings = {}) => {
    const metrics = new Metrics();
    const recorder = new TrafficRecorder({ store, metrics, process, readings: async () => readings });
    recorders.push(recorder);
    const call = (fields = {}) =>
      metrics.observe({ event: 'call', tool: 'work', outcome: 'ok', durationMs: 2, ...fields });
    return { metrics, recorder, call };
  };
  return Object.assign(state, { join });
}

test("a task counts as one call, with its worker's error and time", async () => {
  const { join } = await deployment();
  const [gateway, worker] = [join('gateway'), join('worker')];
  // One caller got a handle, and the other waited for the error.
  for (const outcome of ['task', 'tool_error']) {
    gateway.call({ outcome, taskId: 't', durationMs: 6 });
    worker.metrics.timeRun('work', 3000);
    worker.call({ event: 'task', outcome: 'tool_error', taskId: 't', durationMs: 86_400_000 });
  }
  await worker.recorder.report();
  const figures = { calls: 2, errors: 2, p50: near(3000), p95: near(3000), p99: near(3000) };
  expect(await gateway.recorder.summarize()).toMatchObject({
    total: figures,
    busiest: [{ name: 'work', ...figures }],
    failing: [{ name: 'work', ...figures }],
  });
});

test('a refusal is an error without a time, and a cancel or a rejection is no error', async () => {
  const { call, recorder } = (await deployment()).join('a');
  call({ outcome: 'rate_limited' });
  for (const outcome of ['canceled', 'rejected']) call({ event: 'task', outcome });
  expect((await recorder.summarize()).total).toEqual({ calls: 1, errors: 1 });
});

test("percentiles are those of all processes' calls together, within 5%", async () => {
  const times = fc.array(fc.double({ min: 0.01, max: 1e8, noNaN: true }), { minLength: 1, size: 'large' });
  const cluster = await deployment();
  const processes = [cluster.join('a'), cluster.join('b'), cluster.join('c')];
  await fc.assert(
    fc.asyncProperty(times, async (all) => {
      cluster.now += 3_600_000;
      for (const { recorder } of processes) await recorder.summarize();
      all.forEach((durationMs, index) => processes[index % 3].call({ durationMs }));
      for (const { recorder } of processes) await recorder.report();
      const exact = (percent) =>
        near(all.toSorted((a, b) => a - b)[Math.ceil((all.length * percent) / 100) - 1]);
      expect((await processes[0].recorder.summarize()).total).toEqual({
        ...{ calls: all.length, errors: 0 },
        ...{ p50: exact(50), p95: exact(95), p99: exact(99) },
      });
    }),
    { seed: 1, numRuns: 15 },
  );
});

test('a point adds up one interval of every process, and calls leave after ten minutes', async () => {
  const cluster = await deployment();
  const [a, b] = [cluster.join('a', { queued: 7 }), cluster.join('b')];
  for (const calls of [5, 10]) {
    for (let count = 0; count < calls; count++) [a, b].forEach(({ call }) => call());
    cluster.now += 5000;
    for (const { recorder } of [a, b]) await recorder.report();
  }
  cluster.now += 1000;
  expect((await b.recorder.summarize()).points).toMatchObject([
    { at: START + 5000, calls: 2, errors: 0, p95: near(2) },
    { at: START + 10_000, calls: 4, queued: 7 },
  ]);
  cluster.now = START + 11 * 60_000;
  expect(await b.recorder.summarize()).toMatchObject({ total: { calls: 0 }, busiest: [] });
});

test('an outage leaves each process its own figures, and afterwards nothing is lost or doubled', async () => {
  const cluster = await deployment();
  const [a, b] = [cluster.join('a'), cluster.join('b')];
  cluster.isDown = true;
  for (let minute = 0; minute < 3; minute++) {
    [a, b].forEach(({ call }) => call());
    cluster.now += 60_000;
    for (const { recorder } of [a, b]) await recorder.report();
  }
  expect(await a.recorder.summarize()).toMatchObject({ isOwnOnly: true, total: { calls: 3 } });
  cluster.isDown = false;
  await b.recorder.report();
  await b.recorder.report();
  expect(await a.recorder.summarize()).toMatchObject({ isOwnOnly: false, total: { calls: 6 } });
});

test('a process that stops leaves its last calls, and one that falls silent is no longer reporting', async () => {
  const cluster = await deployment();
  const [a, stopped, idle] = [cluster.join('a'), cluster.join('stopped'), cluster.join('idle')];
  stopped.call();
  await stopped.recorder.close();
  cluster.now += 20_000;
  await idle.recorder.report();
  const { total, reporting } = await a.recorder.summarize();
  expect([total.calls, reporting.map(({ id }) => id).sort()]).toEqual([1, ['a', 'idle']]);
});

test('among thousands of tools the totals are exact, a rare failure is listed, and the lists say that they are cut', async () => {
  const { call, recorder } = (await deployment()).join('a');
  for (let count = 0; count < 4000; count++) call({ tool: `tool_${count % 2000}` });
  call({ tool: 'rare', outcome: 'timeout' });
  expect(await recorder.summarize()).toMatchObject({
    total: { calls: 4001, errors: 1 },
    failing: [{ name: 'rare' }],
    omitsTools: true,
  });
});
