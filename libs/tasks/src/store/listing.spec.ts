import fc from 'fast-check';
import { tool, useCluster } from '../../fixtures/cluster.js';
import { startingWith } from '../model/keys.js';
import { countTasks, listTasks, tasksStartingWith } from './listing.js';

const { start, advance } = useCluster();
const TOOLS = ['work', 'rare'].map((name) => tool({ name, slow: true }, () => 'done'));

test.each([{}, { caller: 'key:alice' }, { scope: { tenant: undefined } }])(
  "a tool's tasks are listed and counted without reading any other, for the owner %j",
  async (owner) => {
    const { submit, store } = await start(TOOLS, { hasTenants: () => true });
    const id = await submit({ tool: 'rare' });
    for (let made = 0; made < 5; made++) await submit();
    const read = [];
    const watched = {
      count: (...args) => store.count(...args),
      range: (...args) => store.range(...args).then((found) => (read.push(...found), found)),
    };
    expect(await listTasks(watched, owner, { tool: 'rare' })).toMatchObject({ tasks: [{ id }] });
    expect([await countTasks(watched, owner, { tool: 'work' }), read.length]).toEqual([5, 1]);
  },
);

test('the bounds of a prefix hold the ids that start with it, and no other', () => {
  const text = (minLength, maxLength) =>
    fc.string({ unit: fc.constantFrom(...'09af-'), minLength, maxLength });
  fc.assert(
    fc.property(text(1, 3), text(3, 3), (prefix, id) => {
      const { above, below } = startingWith(prefix);
      expect(id > above && id < below).toBe(id.startsWith(prefix));
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test('a task that an older release wrote is added to the indexes that it lacks', async () => {
  const { submit, store } = await start(TOOLS);
  const [id] = [await submit({ tool: 'rare' }), await submit()];
  const [{ revision, value, position }] = await store.range('tool/rare state/completed', { limit: 1 });
  await store.commit([{ put: `task/${id}`, revision, value, indexes: { 'state/completed': position } }]);
  const found = async () => [
    await tasksStartingWith(store, id),
    (await listTasks(store, {}, { tool: 'rare' })).tasks,
  ];
  expect(await found()).toEqual([[], []]);
  await advance(60_000);
  expect(await found()).toEqual([[value], [value]]);
});
