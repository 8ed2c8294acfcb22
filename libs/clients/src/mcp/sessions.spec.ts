import { setImmediate } from 'node:timers/promises';
import { clientProfile, LATEST_LEGACY_VERSION } from './protocol.js';
import { Sessions } from './sessions.js';

/** A server of a revision with sessions, which agrees to every handshake. */
async function request(_url, { body = '{}', stream }) {
  const { id } = JSON.parse(body);
  const head = { status: 200, headers: { 'mcp-session-id': 'session' } };
  stream?.(head);
  const answer = { jsonrpc: '2.0', id, result: { protocolVersion: LATEST_LEGACY_VERSION } };
  return { ...head, body: Buffer.from(id === undefined ? '' : JSON.stringify(answer)) };
}

test('a session whose write is stored, but not yet answered, counts once toward the cap', async () => {
  const stored = [];
  let answerWrites;
  const answered = new Promise((resolve) => (answerWrites = resolve));
  const store = {
    subscribe: async () => () => undefined,
    use: async () => undefined,
    count: async () => stored.length,
    add: async ({ id }, state) => {
      stored.push(id);
      await answered;
      return state;
    },
  };
  const target = { url: new URL('http://shop.test'), request, maxBytes: 1000 };
  const own = { ready: { keepsState: true, modern: false } };
  const sessions = new Sessions(
    target,
    clientProfile(true),
    own,
    { store, max: 2, idleMs: 60_000 },
    () => undefined,
  );
  const call = (id) =>
    sessions.send({ caller: { id } }, async () => ({ served: id })).catch(({ code }) => code);

  const calls = [];
  for (const id of ['key:ada', 'key:bob', 'key:eve']) {
    calls.push(call(id));
    await setImmediate();
  }
  answerWrites();
  expect(await Promise.all(calls)).toEqual([{ served: 'key:ada' }, { served: 'key:bob' }, 'quota_exceeded']);
  await sessions.close();
});
