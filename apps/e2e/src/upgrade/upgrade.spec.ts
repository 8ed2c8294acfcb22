import { ROOT } from '../support/processes.js';
import { until } from '../support/waiting.js';
import { Deployment, listen } from './deployment.js';
import { describeFixtures } from './read-fixtures.js';

/** The tests share one store. Each acts on tasks of its own, but the first two need to see the store untouched. */
function testUpgrade({ port, ids, directory, tasks }, load) {
  let tercet, store, listener, settings;

  beforeAll(async () => {
    tercet = new Deployment(ROOT);
    listener = await listen(port);
    store = await load(tercet.folder);
    settings = { port, store: store.location };
    await tercet.start(['anp', 'a2a', 'worker'], settings);
  });

  afterAll(async () => {
    await tercet.remove();
    await Promise.all([listener?.close(), store?.stop?.()]);
  });

  /** What a task has done since the upgrade. */
  const effectsOf = (name) =>
    tercet.effects().flatMap((line) => (line.startsWith(`${name} `) ? line.slice(name.length + 1) : []));
  const ended = async (id, state) => {
    await tercet.reaches(id, state);
    return tercet.call('task_get', { task_id: id });
  };
  const resultOf = async (name) => (await ended(ids[name], 'completed')).result;
  const respond = (name, answers) => tercet.call('task_respond', { task_id: ids[name], answers });
  const approve = (approver, name) => tercet.approvals(approver, `/${ids[name]}`, { decision: 'approve' });
  const idsOf = (list) => list.map(({ task_id }) => task_id);
  const isAtRest = ({ state }) => state !== 'queued' && state !== 'running';

  /** The events that a task's webhook has had since the upgrade, once it has had the last. */
  async function eventsFor(name) {
    const requests = () => listener.accepted.filter(({ path }) => path === `/${name}`);
    const events = () =>
      requests().map(
        ({ body }) => body.statusUpdate?.status.state ?? body.artifactUpdate.artifact.artifactId,
      );
    await until(() => events().includes('TASK_STATE_COMPLETED'));
    const credentials = { authorization: 'Bearer the-credentials', 'x-a2a-notification-token': 'the token' };
    for (const { headers } of requests()) expect(headers).toMatchObject(credentials);
    return events();
  }

  test('every task reads as it did, with its whole log', async () => {
    expect(new Set(tasks.map(({ state }) => state)).size).toBe(8);
    for (const before of tasks) {
      const now = await tercet.operator(`/${before.task_id}`);
      const log = now.log.slice(0, before.log.length);
      if (!isAtRest(before)) expect(log).toMatchObject(before.log);
      // Its onAbandon was still due, and joins its timeline once it has run.
      else expect(before.task_id === ids.canceled ? { ...now, log } : now).toMatchObject(before);
    }
    const { text } = await resultOf('completed');
    expect(text).toBe('Zoë\'s "tea" \u0000 \ud800 🍵\n');
  });

  test('tasks are listed for their operators, callers, contexts and approvers', async () => {
    const atRest = idsOf(tasks.filter(isAtRest));
    const { tool } = await tercet.operator(`/${ids.failed}`);
    const finds = async (query) => idsOf((await tercet.operator(query)).tasks).includes(ids.failed);
    await until(async () => (await finds(`?id=${ids.failed.slice(0, 8)}`)) && finds(`?tool=${tool}`));
    const listed = idsOf((await tercet.operator('?limit=100')).tasks);
    expect(listed.filter((id) => atRest.includes(id))).toEqual(atRest);

    expect(idsOf((await tercet.call('task_list', {}, { as: 'bob' })).tasks)).toEqual([ids.unapproved]);
    expect(await tercet.call('task_get', { task_id: ids.unapproved })).toEqual({ error: 'unknown_task' });
    expect(await tercet.a2a('ListTasks', { contextId: 'trip to Oslo' })).toMatchObject({
      tasks: [{ id: ids.undelivered }],
      totalSize: 1,
    });

    const inbox = async (approver) => idsOf((await tercet.approvals(approver)).approvals);
    expect(await inbox('fiona')).toEqual([ids.subscribed, ids.unapproved]);
    expect(await inbox('lars')).toEqual([ids.subscribed, ids.partlyApproved, ids.unapproved]);
  });

  test.each(['queued', 'queuedLater', 'approved'])('the task "%s" runs once', async (name) => {
    expect(await resultOf(name)).toBe('run after');
    expect(effectsOf(name)).toEqual(['run']);
  });

  test('a retry that was waiting goes on after its finished step', async () => {
    expect(await resultOf('retrying')).toEqual(['fetch before', 'save after']);
    expect(effectsOf('retrying')).toEqual(['save']);
  });

  test('a task whose process was killed between steps repeats none of them', async () => {
    expect(await resultOf('betweenSteps')).toEqual(['debit before', 'notify before', 'credit after']);
    expect(effectsOf('betweenSteps')).toEqual(['credit']);
    expect(await tercet.operator(`/${ids.betweenSteps}`)).toMatchObject({ crashes: 1, failures: 0 });
  });

  test.each(['insideStep', 'insideWrite'])('the task "%s" is not run again', async (name) => {
    expect((await ended(ids[name], 'failed')).error.code).toBe('outcome_unknown');
    expect(effectsOf(name)).toEqual([]);
  });

  test('a parent finds the tasks that it called', async () => {
    expect(await resultOf('parent')).toEqual([
      'run before',
      ['debit before', 'notify before', 'credit after'],
    ]);
    expect(effectsOf('parent')).toEqual(['credit']);
  });

  test('a tool with concurrency 1 runs its old tasks, and then new ones, one at a time', async () => {
    for (const name of ['export1', 'export2', 'export3']) expect(await resultOf(name)).toBe('end after');
    // If the killed run's slot had been freed twice, these two would overlap.
    const added = await Promise.all(['export4', 'export5'].map((name) => tercet.call('export', { name })));
    for (const { task_id } of added) await tercet.reaches(task_id, 'completed');
    const effects = tercet.effects().flatMap((line) => /^export\d (.*)/.exec(line)?.[1] ?? []);
    expect(effects).toEqual(Array(5).fill(['begin', 'end']).flat());
  });

  test('an approval that was given still counts', async () => {
    await approve('lars', 'partlyApproved');
    expect(await resultOf('partlyApproved')).toBe('run after');
    expect(effectsOf('partlyApproved')).toEqual(['run']);
  });

  test('answers that were given are not asked for again', async () => {
    await respond('asking', { to: 'June' });
    expect(await resultOf('asking')).toEqual({ hold: 'hold before', city: 'Oslo', from: 'May', to: 'June' });
    expect(effectsOf('asking')).toEqual([]);
  });

  test('an answer reaches the called task that asked', async () => {
    await respond('askingForChild', { city: 'Bergen' });
    await tercet.reaches(ids.askingForChild, 'input_required');
    await respond('askingForChild', { from: 'July', to: 'August' });
    const booking = { hold: 'hold before', city: 'Bergen', from: 'July', to: 'August' };
    expect(await resultOf('askingForChild')).toEqual(['run before', booking]);
    expect(effectsOf('askingForChild')).toEqual([]);
  });

  test('onAbandon gets the steps of a task that was canceled before the upgrade, or after it', async () => {
    await tercet.call('task_cancel', { task_id: ids.toCancel });
    for (const name of ['canceled', 'toCancel']) {
      await until(() => effectsOf(name).length > 0);
      expect(effectsOf(name)).toEqual(['release hold before']);
    }
  });

  test("an operator's retry keeps the failed task's step", async () => {
    const retry = await tercet.operator(`/${ids.failed}/retry`, { force: true });
    expect((await ended(retry.task_id, 'completed')).result).toEqual(['fetch before', 'save after']);
    expect(effectsOf('failed')).toEqual(['save']);
  });

  test('idempotency keys still match', async () => {
    const key = 'order "7" é';
    expect(await tercet.call('charge', { cents: 5, name: 'keyed' }, { key })).toBe('run before');
    expect(await tercet.call('charge', { cents: 6, name: 'keyed' }, { key })).toEqual({
      error: 'key_conflict',
    });
    expect(await tercet.call('invoice', { name: 'ownKey', number: 7 })).toBe('run before');
    expect([...effectsOf('keyed'), ...effectsOf('ownKey')]).toEqual([]);

    const repeated = await tercet.send('undelivered', { skill: 'report', input: { name: 'undelivered' } });
    expect(repeated.id).toBe(ids.undelivered);
  });

  test('a webhook gets the events that it had not taken, in order, and no others', async () => {
    const events = ['output', 'TASK_STATE_WORKING', 'result', 'TASK_STATE_COMPLETED'];
    expect(await eventsFor('undelivered')).toEqual(events);
  });

  test('a webhook that was up to date gets the events that follow', async () => {
    await approve('fiona', 'subscribed');
    await approve('lars', 'subscribed');
    const events = ['TASK_STATE_SUBMITTED', 'TASK_STATE_WORKING', 'result', 'TASK_STATE_COMPLETED'];
    expect(await eventsFor('subscribed')).toEqual(events);
  });

  test('an A2A task that had no skill yet gets one, and keeps its id and its webhook', async () => {
    const data = { skill: 'ship', input: { name: 'noSkill' } };
    expect((await tercet.send('the reply', data, { taskId: ids.noSkill })).id).toBe(ids.noSkill);
    expect(await eventsFor('noSkill')).toContain('result');
  });

  test('directory entries are found, invoked and renewed, and their ids stay reserved', async () => {
    expect(directory.results).toHaveLength(1);
    for (const query of [{}, { action: 'search' }, { q: 'finds' }])
      expect(await tercet.call('discover', query)).toMatchObject(directory);
    const invoked = await tercet.call('invoke', { action: 'search', input: { query: 'green' } });
    expect(invoked).toMatchObject({ agentId: 'teas', result: 'found' });
    expect(await tercet.call('heartbeat', { agentId: 'teas' })).toMatchObject({ ttl: 86_400 });

    const { endpoint } = directory.results[0];
    const claim = { agentId: 'removed', endpoint, capabilities: [{ action: 'search' }] };
    expect(await tercet.call('register', claim, { as: 'bob' })).toEqual({ error: 'forbidden' });
  });

  test("after another restart, a caller's old task still counts against their quota", async () => {
    await tercet.kill();
    await tercet.start(['anp'], { ...settings, limits: { unfinishedTasks: 1 } });
    const call = (tool, input) => tercet.call(tool, input, { as: 'bob' });
    expect(await call('ship', { name: 'new' })).toEqual({ error: 'quota_exceeded' });
    await call('task_cancel', { task_id: ids.unapproved });
    expect(await call('ship', { name: 'new' })).toMatchObject({ state: 'queued' });
  });
}

describeFixtures(testUpgrade);
