import { deferred, tool, useCluster } from '../../fixtures/cluster.js';
import { sleep } from '../clock.js';
import { indexesOf, stateIndex } from '../model/keys.js';

const { start, advance, history } = useCluster();
const hangs = () => deferred().promise;

test.each([
  ['replayed if it may be', 'read', ['queued:crash', 'running', 'completed']],
  ['never run again if it is a write', 'write', ['failed:outcome_unknown']],
])('within 10 s, the task of a dead process is %s', async (_title, effect, rest) => {
  const dead = await start([tool({ slow: true, effect }, hangs)]);
  const id = await dead.submit();
  dead.store.freeze();
  await start([tool({ slow: true, effect }, () => 'done')]);
  await advance(10_000);
  expect(history(id)).toEqual(['queued', 'running', ...rest]);
});

test('a process that is silent for less than its lease and the grace after it keeps its task', async () => {
  const tools = [tool({ slow: true }, hangs)];
  const paused = await start(tools);
  const id = await paused.submit();
  await start(tools);
  const wake = paused.store.freeze();
  await advance(5500);
  wake();
  await advance(20_000);
  expect(history(id)).toEqual(['queued', 'running']);
});

test('a process that wakes after it was taken for dead cannot start a step', async () => {
  const [resume, paidBy] = [deferred(), []];
  const workIn = (place, pause) =>
    tool({ slow: true, resumable: true }, async (_input, ctx) => {
      await pause;
      return ctx.step('pay', () => (paidBy.push(place), place));
    });
  const frozen = await start([workIn('frozen', resume.promise)]);
  const id = await frozen.submit();
  frozen.store.dropsMessages = true;
  const wake = frozen.store.freeze();
  const other = await start([workIn('other')]);
  await advance(10_000);
  wake();
  resume.resolve();
  await advance();
  expect([paidBy, (await other.tasks.get(id)).result.value]).toEqual([['other'], 'other']);
});

test('nor can it write its result while the run that replaced it is still going', async () => {
  const [late, current] = [deferred(), deferred()];
  const frozen = await start([tool({ slow: true, effect: 'read' }, () => late.promise)]);
  const id = await frozen.submit();
  frozen.store.dropsMessages = true;
  const wake = frozen.store.freeze();
  const other = await start([tool({ slow: true, effect: 'read' }, () => current.promise)]);
  await advance(10_000);
  wake();
  late.resolve('late');
  await advance();
  current.resolve('current');
  await advance();
  expect((await other.tasks.get(id)).result.value).toBe('current');
});

test('a task whose job was lost gets another', async () => {
  const tools = [tool({ slow: true }, () => 'done')];
  await start(tools);
  const { submit, store } = await start(tools, { worker: false });
  store.dropsJobs = true;
  const id = await submit();
  expect(history(id)).toEqual(['queued']);
  await advance(4000);
  expect(history(id)).toEqual(['queued', 'running', 'completed']);
});

test('a run that cannot end itself at its timeout is ended from outside', async () => {
  const tools = [tool({ slow: true, timeout: '10s' }, hangs)];
  await start(tools, { worker: false });
  const blocked = await start(tools);
  const id = await blocked.submit();
  blocked.store.isDown = true;
  await advance(15_000);
  expect(history(id).at(-1)).toBe('running');
  await advance(1000);
  expect(history(id).at(-1)).toBe('failed:outcome_unknown');
});

test('old tasks are removed without a pause while more remain, however slow the store is', async () => {
  const tasks = { retention: '10s' };
  const { submit, store } = await start([tool({ slow: true }, () => 'done')], { tasks });
  const { value } = store.server.read(`task/${await submit()}`);
  const copies = Array.from({ length: 1200 }, (_, n) => ({ ...value, id: `${value.id}${n}`, bytes: 0 }));
  store.server.commit(
    copies.map((value) => ({ put: `task/${value.id}`, revision: 0, value, indexes: indexesOf(value) })),
  );
  const commit = store.commit.bind(store);
  store.commit = (changes) =>
    changes[0].remove ? sleep(store.clock, 600).then(() => commit(changes)) : commit(changes);
  await advance(11_000 + 3 * 600);
  expect(await store.count(stateIndex('completed'))).toBe(0);
});

describe('a question that nobody answers', () => {
  const tools = [
    tool({ slow: true, effect: 'read' }, (_input, ctx) =>
      ctx.ask('sure', { message: 'Sure?', schema: { type: 'object' } }),
    ),
  ];
  const tasks = { expiry: '10s', retention: '10s' };

  test('expires, and its task is removed after tasks.retention', async () => {
    const id = await (await start(tools, { tasks })).submit();
    await advance(11_000);
    expect(history(id).at(-1)).toBe('failed:expired');
    await advance(11_000);
    expect(history(id)).toBeUndefined();
  });

  test('does not expire if the answer is stored while the sweeper is about to', async () => {
    const process = await start(tools, { tasks });
    const id = await process.submit();
    const release = process.store.holdCommit(({ error }) => error?.code === 'expired');
    await advance(11_000);
    process.store.dropsJobs = true;
    await process.tasks.respond(id, { answers: { sure: {} } });
    release();
    await advance();
    expect(history(id).at(-1)).toBe('queued:answered');
  });
});
