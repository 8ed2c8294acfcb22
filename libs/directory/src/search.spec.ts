import fc from 'fast-check';
import { endOf, positionOf } from './agent.js';
import { merge, search } from './search.js';

const agentOf = (agentId, actions) => ({
  agentId,
  name: 'agent',
  registrant: { id: 'key:alice' },
  capabilities: actions.toSorted().map((action) => ({ action })),
});

/** A registry in which every index lists every agent, so that the search itself has to do all of the choosing. */
function registryOf(agents) {
  const sorted = agents.toSorted((a, b) => (endOf(a.agentId) < endOf(b.agentId) ? -1 : 1));
  return {
    list: async (_index, limit, above = '') =>
      sorted.filter(({ agentId }) => endOf(agentId) > above).slice(0, limit),
  };
}

async function pageThrough(directories, query) {
  const pages = [];
  let after;
  do {
    const own = await Promise.all(
      directories.map((agents) => search(registryOf(agents), { ...query, after })),
    );
    const page = merge(own, query.limit);
    pages.push(page.results.map(positionOf));
    after = page.next;
  } while (after);
  return pages;
}

test('paging through several directories gives each action once, in order', async () => {
  const ids = fc.subarray(['a', 'a!', 'a-b', 'aa', 'a~', 'b', 'c']);
  const actions = fc.subarray(['-', 'get', 'get_all', 'z'], { minLength: 1 });
  const directory = ids.chain((some) =>
    fc.tuple(...some.map((id) => actions.map((own) => agentOf(id, own)))),
  );
  const query = fc.record({
    limit: fc.integer({ min: 1, max: 5 }),
    action: fc.constantFrom(undefined, 'get'),
  });
  await fc.assert(
    fc.asyncProperty(
      fc.array(directory, { minLength: 1, maxLength: 3 }),
      query,
      async (directories, asked) => {
        const all = directories
          .flat()
          .flatMap(({ agentId, capabilities }) => capabilities.map(({ action }) => ({ agentId, action })))
          .filter(({ action }) => action === (asked.action ?? action));
        const pages = await pageThrough(directories, asked);
        expect(pages.flat()).toEqual([...new Set(all.map(positionOf))].sort());
        expect(pages.every((page) => page.length <= asked.limit)).toBe(true);
      },
    ),
    { seed: 6, numRuns: 200 },
  );
});
