import { once } from 'node:events';
import { describeStores } from '#store/fixtures';
import { callerOf } from '../../../../apps/e2e/src/support/caller.js';
import { http, useGateways } from '../../../../apps/e2e/src/support/gateways.js';
import { gate, until } from '../../../../apps/e2e/src/support/waiting.js';
import { all, CLIENTS } from '../../../../apps/e2e/src/support/a2a-clients.js';
import { add, book, payments, report, tool } from './fixtures/tools.js';
import { useWebhooks } from './fixtures/webhooks.js';
import { call, textOf } from '../../../../apps/e2e/src/support/a2a-wire.js';

describeStores('the official clients, against two replicas', (newStore) => {
  const start = useGateways();
  const listen = useWebhooks();

  describe.each(CLIENTS)('%s', (_name, connect) => {
    /** Only the first replica has a worker, so all that the second one reports has come through the store. */
    async function replicas(tools, more = {}) {
      const config = { store: newStore(), ...more };
      const first = await start(tools, config, ['a2a', 'anp', 'worker']);
      const second = await start(tools, config, ['a2a']);
      return {
        first,
        second,
        one: await connect(first.url, 'alice'),
        other: await connect(second.url, 'alice'),
      };
    }

    test('a quick read is a Message, and a write is one Task however often it is sent', async () => {
      const { pay, paid } = payments();
      const { first, second, one, other } = await replicas([add, pay]);
      expect(await one.skills()).toEqual(['add', 'pay']);

      expect(await one.send(call('add', { a: 1, b: 2 }), { contextId: 'chat' })).toEqual({
        contextId: 'chat',
        message: [{ sum: 3 }, '{"sum":3}'],
      });
      expect(await all(one.stream(call('add', { a: 1, b: 2 })))).toEqual(['message {"sum":3}']);
      expect(await callerOf(first, 'alice').call('task_list')).toEqual({ tasks: [] });

      const again = (client) => client.send(call('pay', { cents: 5 }), { messageId: 'order-1' });
      const [task, ...repeats] = await Promise.all([one, other, one, other].map(again));
      expect(task).toMatchObject({
        state: 'completed',
        artifacts: { result: [{ receipt: 1 }, '{"receipt":1}'] },
      });
      expect(repeats).toEqual([task, task, task]);
      expect(await other.get(task.id)).toEqual(task);
      expect(paid).toEqual([5]);

      await expect(other.cancel(task.id)).rejects.toThrow(/cancel/);
      await expect(all(other.subscribe(task.id))).rejects.toThrow(/has ended/);
      await expect((await connect(second.url, 'bob')).get(task.id)).rejects.toThrow(/not found|no task/);
    });

    test('a task started on one replica is followed to its end on the other, whoever drops out', async () => {
      const held = gate();
      const { one, other } = await replicas([report(held)]);
      const sent = all(one.stream(call('report'), { messageId: 'm' }));
      const { id } = await other.send(call('report'), { messageId: 'm', wait: false });
      await until(async () => (await other.get(id)).artifacts.output);

      const leaving = new AbortController();
      const [staying, dropped] = [other.subscribe(id), other.subscribe(id, leaving.signal)];
      expect((await staying.next()).value).toBe('task working');
      await dropped.next();
      leaving.abort();
      held.open();

      const end = ['output += two', 'output += ', 'result = {"pages":2}', 'completed'];
      expect(await all(staying)).toEqual(end);
      expect(await sent).toEqual(['task submitted', 'working', 'output = one ', ...end]);
      expect((await other.get(id)).artifacts).toEqual({
        output: ['one ', 'two'],
        result: [{ pages: 2 }, '{"pages":2}'],
      });
    });

    test('a cancel on one replica stops the handler on the other, and ends its streams', async () => {
      const [started, aborted] = [gate(), gate()];
      const endless = tool('endless', { slow: true }, async (_input, { signal }) => {
        void started.pass();
        await once(signal, 'abort');
        void aborted.pass();
      });
      const { first, one, other } = await replicas([endless]);
      const { task_id: id } = await callerOf(first, 'alice').call('endless');
      await started.reached;
      const lines = one.subscribe(id);
      await lines.next();

      expect(await other.cancel(id)).toMatchObject({ id, state: 'canceled' });
      await aborted.reached;
      expect(await all(lines)).toEqual(['canceled']);
      expect(await one.cancel(id)).toMatchObject({ id, state: 'canceled' });
    });

    test('a dialogue goes back and forth between replicas, and its history has both voices', async () => {
      const { one, other } = await replicas([book]);
      const asked = await one.send(call('book'), { messageId: 'm1' });
      expect(asked).toMatchObject({ state: 'input-required', says: expect.stringContaining('Which city?') });

      const { id: taskId, contextId } = asked;
      const oslo = { messageId: 'm2', taskId };
      expect(await all(other.stream('Oslo', oslo))).toEqual(['task submitted', 'working', 'input-required']);
      expect((await one.send('Oslo', oslo)).says).toContain('Book Oslo?');

      const done = await one.send('Yes', { messageId: 'm3', taskId, contextId });
      expect(done).toMatchObject({ id: taskId, contextId, state: 'completed' });
      expect(done.artifacts.result[0]).toEqual({ city: 'Oslo', booked: true });
      expect(
        done.history.map((entry) => [/user/i.test(entry.role) && entry.messageId, textOf(entry)]),
      ).toEqual([
        ['m1', ''],
        [false, expect.stringContaining('Which city?')],
        ['m2', 'Oslo'],
        [false, expect.stringContaining('Book Oslo?')],
        ['m3', 'Yes'],
      ]);
      for (const entry of done.history) expect(entry).toMatchObject({ taskId, contextId });
      expect((await other.get(taskId, 2)).history).toEqual(done.history.slice(-2));
    });

    test('a call that needs approval is auth-required, and reaches its subscriber and webhook once approved', async () => {
      const hook = await listen();
      const { pay } = payments();
      const { first, one, other } = await replicas([pay], {
        egress: hook.egress,
        expose: [{ tools: ['pay'], to: ['group:staff'], approvers: ['group:finance'] }],
      });
      const webhook = { id: 'mine', url: hook.url, token: 'tok' };
      const { id, state } = await one.send(call('pay', { cents: 5 }), { webhook });
      expect(state).toBe('auth-required');

      await other.setWebhook(id, { id: 'spare', url: `${hook.url}/spare` });
      expect(await one.webhooks(id)).toHaveLength(2);
      await one.deleteWebhook(id, 'spare');
      expect(await other.webhooks(id)).toMatchObject([webhook]);
      expect(await other.webhook(id, 'mine')).toMatchObject(webhook);

      const lines = other.subscribe(id);
      expect((await lines.next()).value).toBe('task auth-required');
      await http(`${first.url}/approvals/${id}`, { key: 'fiona', body: { decision: 'approve' } });
      expect(await all(lines)).toEqual(['submitted', 'working', 'result = {"receipt":1}', 'completed']);

      const states = () => hook.received.flatMap((body) => (body.statusUpdate ?? body).status?.state ?? []);
      await until(() => /completed/i.test(states().at(-1)));
      expect(states().join()).toMatch(/^\w*auth.required,\w*submitted,\w*working,\w*completed$/i);
      for (const attempt of hook.attempts)
        expect(attempt).toMatchObject({ path: '/hook', headers: { 'x-a2a-notification-token': 'tok' } });
    });
  });
});
