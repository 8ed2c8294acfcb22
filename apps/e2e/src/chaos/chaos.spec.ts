import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { describePostgres, describeRedis } from '#store/fixtures';
import { callerOf } from '../support/caller.js';
import { http, settings } from '../support/gateways.js';
import { useProcesses } from '../support/processes.js';
import { until } from '../support/waiting.js';
import { FaultInjector } from './fault-injector.js';
import { startPostgresPair } from './postgres-faults.js';
import { startRedisPair } from './redis-faults.js';

const TASKS = Number(process.env.CHAOS_TASKS);
const SEED = Number(process.env.CHAOS_SEED ?? 1);
const ROUNDS = Math.ceil(TASKS / 2000);
const TIMEOUT_MS = 120_000 * ROUNDS;

/** The effects of each tool that must never happen twice, and must have happened if it completed. */
const WRITES = {
  lookup: [],
  upsert: [],
  charge: ['charge'],
  quick_charge: ['charge'],
  detached_charge: ['charge'],
  transfer: ['debit', 'credit'],
  confirmed: ['debit', 'credit'],
  order: ['charge'],
};
const TOOLS = Object.keys(WRITES);
const FINAL = ['completed', 'failed', 'canceled', 'rejected'];

const { project, serve } = useProcesses();

async function inParallel(items, width, work) {
  const rest = items.values();
  await Promise.all(
    Array.from({ length: width }, async () => {
      for (const item of rest) await work(item);
    }),
  );
}

async function survive(label, store, storeFaults = {}) {
  const modules = [fileURLToPath(new URL('tools.ts', import.meta.url))];
  const limits = { unfinishedTasks: TASKS * 2 };
  const folder = project({ 'tercet.yaml': settings({ store, modules, limits, tasks: { wait: '60ms' } }) });
  const part = (name) => () => serve(folder, { parts: [name] });
  let shuffles = 0;
  const shuffle = (items) =>
    fc.sample(fc.shuffledSubarray(items, { minLength: items.length }), {
      seed: SEED + shuffles++,
      numRuns: 1,
    })[0];
  const parts = {
    'gateway 1': part('anp'),
    'gateway 2': part('anp'),
    'worker 1': part('worker'),
    'worker 2': part('worker'),
  };
  const injector = new FaultInjector(folder, parts, storeFaults, shuffle);
  await injector.start();

  /** As a careful client calls: again, with the same key and on either gateway, until it gets an answer. */
  let turn = 0;
  const gateway = () => injector.gateways[turn++ % 2];
  const insist = (method, params, headers) =>
    until(async () => {
      const answer = await callerOf(gateway(), 'alice').call(method, params, headers);
      return answer.error?.code !== 'unavailable' && { answer };
    }, TIMEOUT_MS).then(({ answer }) => answer);

  const mix = fc.sample(fc.noBias(fc.constantFrom(...TOOLS)), { seed: SEED, numRuns: TASKS });
  const calls = [];
  const send = async (call) => {
    call.answer = await insist(call.tool, { n: call.n }, { 'idempotency-key': `call ${call.n}` });
  };
  const effectLines = () => readFileSync(join(folder, 'effects'), 'utf8').split('\n');

  const sending = [];
  const sendMore = (count) => {
    const first = calls.length;
    for (let n = first; n < first + count; n++) calls.push({ tool: mix[n % TASKS], n });
    const batch = inParallel(calls.slice(first), 64, send);
    // If the test fails before it awaits this, a rejection here would end Jest, and hide that failure.
    batch.catch(() => undefined);
    sending.push(batch);
  };
  const batchSize = Math.ceil(TASKS / ROUNDS / injector.victims.length);
  const sendUntil = async (caught) => {
    const first = calls.length;
    sendMore(batchSize);
    await until(
      () => effectLines().filter((line) => parseInt(line) >= first).length > batchSize / 4,
      TIMEOUT_MS,
    );
    // One worker can take a whole batch and leave the other idle.
    return until(() => caught() || sendMore(1), TIMEOUT_MS);
  };
  for (let round = 0; round < ROUNDS; round++) await injector.round(sendUntil);
  await Promise.all(sending);

  const handed = calls.filter(({ answer }) => answer.task_id);
  const giveUp = Date.now() + TIMEOUT_MS / 2;
  let open = handed;
  while (open.length > 0 && Date.now() < giveUp) {
    await inParallel(open, 32, async (call) => {
      const { task_id } = call.answer;
      call.task = await insist('task_get', { task_id });
      if (call.task.state === 'input_required')
        await insist('task_respond', { task_id, answers: { sure: true } });
    });
    open = open.filter(({ task }) => task.state && !FINAL.includes(task.state));
    await sleep(200);
  }

  const operator = async (path) =>
    (await http(`${gateway().adminUrl}/api/tasks${path}`, { key: 'olga' })).body;
  const endedTwice = [];
  await inParallel(handed, 32, async ({ answer }) => {
    const { log = [] } = await operator(`/${answer.task_id}`);
    if (log.filter(({ state }) => FINAL.includes(state)).length > 1) endedTwice.push(answer.task_id);
  });

  const effects = new Map();
  for (const line of effectLines()) effects.set(line, (effects.get(line) ?? 0) + 1);
  const times = ({ tool, n }) => WRITES[tool].map((effect) => effects.get(`${n} ${effect}`) ?? 0);
  const endOf = ({ answer, task = answer }) => task.error?.code ?? task.result ?? task;
  const completed = calls.filter((call) => endOf(call) === call.n);
  const unknown = calls.filter((call) => endOf(call) === 'outcome_unknown' && WRITES[call.tool].length > 0);

  const faults = {
    lost: handed.filter(({ task }) => !task.state),
    stuck: (await operator('?state=queued,running,input_required,awaiting_approval')).tasks,
    repeated: calls.filter((call) => times(call).some((count) => count > 1)),
    completedWithoutEffect: completed.filter((call) => times(call).includes(0)),
    endedTwice,
    cutOffUnnoticed: injector.cutOff.filter(
      (line) => effects.get(line) === 1 && !unknown.includes(calls[parseInt(line)]),
    ),
    endedOtherwise: calls.filter((call) => !completed.includes(call) && !unknown.includes(call)),
  };
  const counts = Object.entries(faults).map(([name, found]) => `${found.length} ${name}`);
  const replays = [...effects].filter(([line, count]) => count > 1 && /read|upsert/.test(line)).length;
  process.stdout.write(
    `${label}, seed ${SEED}: ${calls.length} calls, ${injector.strikes.length} strikes; ${completed.length} completed, ` +
      `${unknown.length} outcome_unknown, ${replays} safe replays; ${counts.join(', ')}\n`,
  );
  expect(faults).toEqual(Object.fromEntries(Object.keys(faults).map((name) => [name, []])));
  expect(completed.length).toBeGreaterThan(TASKS / 2);
  expect(unknown.length + replays).toBeGreaterThan(0);
}

test('on SQLite nothing is lost, stuck or repeated', () => survive('SQLite', './state.db'), TIMEOUT_MS * 2);

describeRedis('on Redis', () => {
  let pair;
  beforeAll(async () => void (pair = await startRedisPair()));
  afterAll(() => pair.stop());
  test('nothing is lost, stuck or repeated', () => survive('Redis', pair.url, pair.faults), TIMEOUT_MS * 2);
});

describePostgres('on PostgreSQL', () => {
  let pair;
  beforeAll(async () => void (pair = await startPostgresPair()));
  afterAll(() => pair.stop());
  test(
    'nothing is lost, stuck or repeated',
    () => survive('PostgreSQL', pair.url, pair.faults),
    TIMEOUT_MS * 2,
  );
});
