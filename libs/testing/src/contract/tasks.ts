import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { rejectionMessage, type Checks, type CheckContext } from './fixture.js';

const finishesAsTask =
  (tool: string) =>
  async ({ alice, gate, ran }: CheckContext) => {
    const id = await alice.start(tool, { text: 'late' });
    await gate.reached.promise;
    assert.equal((await alice.get(id)).state, 'running');
    gate.opened.resolve();
    const { state, result } = await alice.wait(id);
    assert.deepEqual({ state, result, ran }, { state: 'completed', result: { text: 'late' }, ran: [tool] });
  };

export const taskChecks: Checks = {
  'answers a slow tool with a task, which later has the result': finishesAsTask('slow'),

  'answers with a task when any other call outlasts the wait': finishesAsTask('lingering'),

  async "reports a task's failure"({ alice, gate }) {
    const id = await alice.start('slow', { text: 'fail' });
    gate.opened.resolve();
    const { state, error } = await alice.wait(id);
    assert.deepEqual({ state, message: error?.message }, { state: 'failed', message: 'It went wrong late.' });
  },

  async "answers for another caller's task exactly as for one that does not exist"({ alice, bob }) {
    const id = await alice.start('ask');
    await alice.wait(id);
    const missing = id.replace(/.$/, (last) => (last === '0' ? '1' : '0'));
    const attempts = [
      (task: string) => bob.get(task),
      (task: string) => bob.cancel(task),
      (task: string) => bob.respond(task, { colour: { text: 'red' } }),
    ];
    for (const attempt of attempts) {
      const messageFor = async (task: string) =>
        (await rejectionMessage(attempt(task), 'unknown_task')).replaceAll(task, '…');
      assert.equal(await messageFor(id), await messageFor(missing));
    }
    assert.equal((await alice.get(id)).state, 'input_required');
  },

  async 'keeps apart two callers with one id in different tenants'({ acme, globex }) {
    assert.deepEqual(await acme.call('whoami'), { tenant: 'acme', claims: { region: 'eu' } });
    assert.deepEqual(await globex.call('whoami'), { tenant: 'globex', claims: { region: 'us' } });
    const id = await acme.start('ask');
    await acme.wait(id);
    await rejectionMessage(globex.get(id), 'unknown_task');
    await rejectionMessage(globex.cancel(id), 'unknown_task');
    assert.equal((await acme.get(id)).state, 'input_required');
  },

  async 'says that a task waits for a signal, which its caller cannot send'({ alice, callbackUrl }) {
    const id = await alice.start('signaled');
    const url = await callbackUrl;
    let task = await alice.get(id);
    while (task.state === 'running' && !task.waiting) task = await sleep(20).then(() => alice.get(id));
    assert.deepEqual([task.state, task.waiting?.for, task.waiting?.name], ['running', 'signal', 'paid']);
    await assert.rejects(alice.respond(id, { paid: { text: 'forged' } }));
    const headers = { 'content-type': 'application/json' };
    await fetch(url, { method: 'POST', headers, body: JSON.stringify({ text: 'settled' }) });
    assert.deepEqual((await alice.wait(id)).result, { text: 'settled' });
  },

  async 'cancels a running task'({ alice, gate }) {
    const id = await alice.start('slow', { text: '' });
    await gate.reached.promise;
    await alice.cancel(id);
    assert.equal((await alice.get(id)).state, 'canceled');
    await gate.aborted.promise;
  },

  async 'carries a question, refuses a bad answer and takes a good one'({ alice }) {
    const id = await alice.start('ask');
    const { state, questions } = await alice.wait(id);
    assert.deepEqual([state, questions?.colour?.message], ['input_required', 'Which colour?']);
    assert.match(
      await rejectionMessage(alice.respond(id, { colour: { text: 7 } }), 'invalid_input'),
      /colour\.text: /,
    );
    await alice.respond(id, { colour: { text: 'green' } });
    assert.deepEqual((await alice.wait(id)).result, { text: 'green' });
  },

  async 'holds a call that needs approval, which its caller cannot give'({ alice, ran }) {
    const id = await alice.start('held');
    // A protocol may refuse this, or answer with the unchanged task as A2A does.
    await Promise.allSettled([alice.respond(id, { approve: true })]);
    assert.deepEqual({ state: (await alice.get(id)).state, ran }, { state: 'awaiting_approval', ran: [] });
  },
};
