import { ToolError } from '#core';
import { tool, useCluster } from '../../fixtures/cluster.js';
import { cancelMatching, retryMatching } from './bulk.js';

const { start, advance, history } = useCluster();
const outcomes = ({ results }) =>
  Object.fromEntries(results.map(({ task_id, outcome }) => [task_id, outcome]));

/** The time of a count, a moment after the last change. */
async function countNow(operator) {
  await advance(1);
  return (await operator.list({})).countedAt;
}

test('canceling all leaves the tasks that the filter does not match, and those that came after the count', async () => {
  const tools = ['work', 'other'].map((name) => tool({ name, slow: true }, () => 'done'));
  const { submit, operator } = await start(tools, { worker: false });
  const counted = [await submit(), await submit(), await submit()];
  const spared = [await submit({ tool: 'other' }), await submit({ as: 'bob' })];
  const filter = { tool: 'work', caller: 'key:alice', before: await countNow(operator), limit: 2 };
  spared.push(await submit());

  const first = await cancelMatching(operator, filter);
  const second = await cancelMatching(operator, { ...filter, cursor: first.cursor });
  expect([first.results.length, second.results.length, second.cursor]).toEqual([2, 1, undefined]);
  expect([...counted, ...spared].map((id) => history(id).at(-1).split(':')[0])).toEqual([
    ...['canceled', 'canceled', 'canceled'],
    ...['queued', 'queued', 'queued'],
  ]);
});

test('retrying all runs each call once more, and what could repeat an effect only with force', async () => {
  let runs = 0;
  const work = tool({ slow: true }, ({ breaks }) => {
    runs++;
    throw breaks ? new Error('socket hang up') : new ToolError('Not now.');
  });
  const { submit, operator } = await start([work]);
  const [safe, risky, earlier] = [await submit(), await submit({ input: { breaks: true } }), await submit()];
  const { id: itsRetry } = await operator.retry(earlier, { force: false });
  const filter = { before: await countNow(operator) };

  expect(outcomes(await retryMatching(operator, filter, false))).toEqual({
    [safe]: 'retried',
    [risky]: 'needs_force',
    [earlier]: 'already_retried',
    [itsRetry]: 'retried',
  });
  await advance(1);
  const forced = outcomes(await retryMatching(operator, filter, true));
  await advance(1);
  expect([Object.keys(forced).filter((id) => forced[id] === 'retried'), runs]).toEqual([[risky], 7]);
});

test('a called task is left to the task that called it', async () => {
  const { submit, operator } = await start([
    tool({ slow: true, resumable: true, uses: ['wait'] }, (_input, ctx) => ctx.call('wait')),
    tool({ name: 'wait', slow: true, resumable: true }, (_input, ctx) => ctx.waitFor('never')),
  ]);
  const id = await submit();
  const [child] = (await operator.show(id)).children.tasks;
  const filter = { tool: 'wait', before: await countNow(operator) };
  expect(outcomes(await cancelMatching(operator, filter))).toEqual({ [child.id]: 'part_of_another' });
  expect(history(child.id).at(-1)).toBe('running');
});

test("a caller's quota stops their retries, and says so", async () => {
  const work = tool({ slow: true }, () => Promise.reject(new ToolError('Not now.')));
  const { submit, operator, engine } = await start([work], { limits: { unfinishedTasks: 1 } });
  for (let made = 0; made < 2; made++) await submit();
  await engine.leave();
  const page = await retryMatching(operator, { before: await countNow(operator) }, false);
  expect(Object.values(outcomes(page)).sort()).toEqual(['over_quota', 'retried']);
});
