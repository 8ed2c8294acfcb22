import assert from 'node:assert/strict';
import { rejectionMessage, SECRET, type Checks } from './fixture.js';

const SHARED = 'ask crash download echo held limited lingering refuse signaled slow whoami'.split(' ');

export const callChecks: Checks = {
  async "lists each caller's own tools, and no others"({ alice, bob }) {
    const own = (names: string[]) => names.filter((name) => !name.startsWith('task_')).sort();
    assert.deepEqual(own(await alice.list()), SHARED);
    assert.deepEqual(own(await bob.list()), [...SHARED, 'bobs_only'].sort());
  },

  async 'calls a tool once, as its caller, with any text unchanged'({ alice, bob, ran }) {
    const text = ' "quoted" \\ <b>&amp; %20 +\n\ndata: {"é": "😀"}\u2028 ';
    assert.deepEqual(await alice.call('echo', { text }), { text, caller: 'key:alice' });
    assert.deepEqual(await bob.call('echo', { text: '' }), { text: '', caller: 'key:bob' });
    assert.deepEqual(ran, ['echo', 'echo']);
  },

  async 'answers for a hidden tool exactly as for one that does not exist'({ alice, ran }) {
    const messageFor = async (tool: string) =>
      (await rejectionMessage(alice.call(tool), 'unknown_tool')).replaceAll(tool, '…');
    const missing = await messageFor('imaginary');
    for (const tool of ['bobs_only', 'elsewhere', 'unexposed']) assert.equal(await messageFor(tool), missing);
    assert.doesNotMatch(await messageFor('bobs_onl'), /…y/);
    assert.deepEqual(ran, []);
  },

  async 'refuses bad input, and names the field'({ alice, ran }) {
    assert.match(await rejectionMessage(alice.call('echo', { text: 7 }), 'invalid_input'), /text: /);
    assert.deepEqual(ran, []);
  },

  async "passes a ToolError's message on"({ alice }) {
    assert.match(await rejectionMessage(alice.call('refuse'), 'tool_error'), /No such order\./);
  },

  async 'gives only a request id for any other error'({ alice }) {
    const message = await rejectionMessage(alice.call('crash'), 'internal');
    assert.match(message, /request id/);
    assert.doesNotMatch(message, new RegExp(SECRET));
  },

  async 'refuses a call with wrong credentials, or none'({ withHeaders, ran }) {
    for (const stranger of [withHeaders({ authorization: 'Bearer wrong' }), withHeaders({})])
      assert.match(
        await rejectionMessage(stranger.call('echo', { text: '' }), 'unauthenticated'),
        /credentials/,
      );
    assert.deepEqual(ran, []);
  },

  async "refuses a call past its caller's rate limit"({ alice, bob, ran }) {
    await alice.call('limited');
    assert.match(await rejectionMessage(alice.call('limited'), 'rate_limited'), /1\/d/);
    await bob.call('limited');
    assert.deepEqual(ran, ['limited', 'limited']);
  },

  async "applies a rule's condition to the listing and to the input"({ acme, globex, ran }) {
    assert.ok((await acme.list()).includes('acmes_only'), 'A true condition must list its tool.');
    assert.ok(!(await globex.list()).includes('acmes_only'), 'A false condition must hide its tool.');
    const refusal = await rejectionMessage(acme.call('regional', { text: 'us' }), 'forbidden');
    assert.match(refusal, /Only your own region\./);
    assert.deepEqual(ran, []);
    await globex.call('regional', { text: 'us' });
    assert.deepEqual(ran, ['regional']);
  },

  async 'gives a link to a stored file, which needs no credentials'({ alice }) {
    const result = JSON.stringify(await alice.call('download', { text: 'a,é\n' }));
    // Each protocol has a form of its own for a link.
    const [link] =
      /http:[^"\s]+\/files\/[^"\s\\]+/.exec(result) ?? assert.fail(`There is no link in ${result}.`);
    assert.equal(await (await fetch(link)).text(), 'a,é\n');
  },
};
