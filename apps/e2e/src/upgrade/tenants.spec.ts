import { ROOT, useProcesses } from '../support/processes.js';
import { Deployment } from './deployment.js';
import { describeFixtures } from './read-fixtures.js';

const { run } = useProcesses();

const key = (key, id, tenant, group) => ({ key, id, tenant, groups: [group] });
const AUTH = {
  apiKeys: [
    key('alice', 'alice', 'acme', 'staff'),
    key('globex-alice', 'alice', 'globex', 'staff'),
    key('lone-alice', 'alice', undefined, 'staff'),
    key('bob', 'bob', undefined, 'staff'),
    key('lars', 'lars', 'acme', 'legal'),
    key('lone-lars', 'lars', undefined, 'legal'),
    key('olga', 'olga', 'acme', 'operators'),
    key('ivan', 'ivan', 'initech', 'staff'),
  ],
};

// Without the A2A shell, which would send the fixture's webhooks to the port that another test listens on.
const PARTS = ['anp', 'worker'];

function testAssigning({ ids, tasks }, load) {
  let tercet, store;

  afterAll(async () => {
    await tercet.remove();
    await store?.stop?.();
  });

  test('starts with tenants only once its tasks are assigned, which then go on in their tenants', async () => {
    tercet = new Deployment(ROOT);
    store = await load(tercet.folder);
    const settings = { port: 9, store: store.location, auth: AUTH };
    await expect(tercet.start(PARTS, settings)).rejects.toThrow('"tercet tasks assign <tenant>"');

    const assign = (...args) => run(['tasks', 'assign', ...args], { cwd: tercet.folder });
    expect(await assign('initech')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/key:alice cannot/),
    });
    const alices = tasks.filter(({ caller }) => caller === 'key:alice');
    const first = await assign('acme', '--caller', 'key:bob', '--json');
    expect(JSON.parse(first.stdout)).toEqual({
      assigned: [{ caller: 'key:bob', tasks: 1 }],
      tasks_left: alices.length,
    });
    expect((await assign('acme')).stdout).toMatch(new RegExp(`key:alice +acme +${alices.length}\nNo task`));
    await tercet.start(PARTS, settings);

    const idsOf = (list) => list.map(({ task_id }) => task_id);
    const listed = (await tercet.operator('?limit=100')).tasks;
    expect(idsOf(listed)).toEqual(expect.arrayContaining(idsOf(alices)));
    expect(idsOf(listed)).not.toContain(ids.unapproved);
    expect(idsOf((await tercet.call('task_list', {}, { as: 'bob' })).tasks)).toEqual([ids.unapproved]);
    expect(idsOf((await tercet.approvals('lone-lars')).approvals)).toEqual([ids.unapproved]);
    expect(idsOf((await tercet.approvals('lars')).approvals)).toEqual([ids.subscribed, ids.partlyApproved]);

    await tercet.approvals('lars', `/${ids.partlyApproved}`, { decision: 'approve' });
    for (const name of ['queued', 'partlyApproved']) await tercet.reaches(ids[name], 'completed');

    const charge = (as) => tercet.call('charge', { cents: 5, name: 'keyed' }, { as, key: 'order "7" é' });
    expect(await charge('alice')).toBe('run before');
    for (const as of ['globex-alice', 'lone-alice']) {
      expect(await tercet.call('task_get', { task_id: ids.queued }, { as })).toEqual({
        error: 'unknown_task',
      });
      expect([await charge(as), await charge(as)]).toEqual(['run after', 'run after']);
    }
    expect(tercet.effects().filter((line) => line.startsWith('keyed '))).toHaveLength(2);
  });
}

describeFixtures(testAssigning, ['sqlite']);
