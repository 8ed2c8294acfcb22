import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { startGateway } from 'tercet/testing';
import { CLIENTS } from './frameworks/a2a-clients.mjs';
import { SERVERS } from './frameworks/a2a-servers.mjs';

/** One pixel. Mastra drops an image that is none. */
const PNG =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const FILE = { data: PNG, mimeType: 'image/png' };
const skill = (name) => JSON.stringify({ skill: name });

/** What a framework's client says to Tercet. */
const AS_CLIENT = {
  async assistant(say) {
    assert.match((await say('Please ask me a question')).text, /Which color\?/);
    assert.match((await say('green')).text, /question is done/);
  },
  async question(say) {
    assert.match((await say('Ask me a question')).text, /best matches:\n- question/);
    assert.match((await say(skill('question'))).text, /Which color\?/);
    assert.match((await say('green')).text, /question is done/);
  },
  async approval(say) {
    let { text } = await say(skill('approval'));
    assert.match(text, /must approve/);
    while (/must approve/.test(text)) ({ text } = await sleep(500).then(() => say('Any news?')));
    assert.match(text, /approval is done/);
  },
  async stream(say) {
    const { text } = await say(skill('stream'));
    for (const expected of [/one\s+two/, /stream is done/]) assert.match(text, expected);
  },
  async file(say) {
    const { files } = await say(skill('file'), FILE);
    assert.deepEqual(files.map(atob), [say.sendsNoFiles ? 'Read: ' : `Read: ${PNG}`]);
  },
};

/** What a caller says to Tercet, which has mounted the framework's agent. */
const AS_SERVER = {
  async question(say) {
    assert.match((await say('question')).text, /Which color\?/);
    assert.match((await say('green')).result, /^"?question is done in green"?$/);
  },
  async approval(say) {
    assert.match((await say('approval')).text, /May the agent call "approval"/);
    assert.match((await say('yes')).result, /^"?approval is done"?$/);
  },
  stream: async (say) => assert.match((await say('stream')).result, /^"?stream is done"?$/),
  file: async (say) => assert.equal((await say('file', FILE)).result, `Read: ${PNG}`),
  'file in the reply': async (say) => assert.deepEqual((await say('report')).files.map(atob), ['report']),
};

/** Mounts an agent, and gives a way to begin a conversation with its skill `ask`. */
async function mount(card) {
  const gateway = await startGateway({
    modules: [],
    parts: ['a2a', 'worker'],
    config: { upstreams: { agent: { a2a: card } }, expose: [{ tools: ['agent_ask'], to: ['group:staff'] }] },
  });
  const headers = { ...gateway.headersFor({ id: 'key:user', groups: ['staff'] }), 'a2a-version': '1.0' };
  return (contextId = randomUUID()) =>
    async (text, file) => {
      const parts = [{ text }, ...(file ? [{ raw: file.data, mediaType: file.mimeType }] : [])];
      const body = JSON.stringify({
        message: { messageId: randomUUID(), role: 'ROLE_USER', contextId, parts },
      });
      const response = await fetch(`${gateway.url}/a2a/message:send`, { method: 'POST', headers, body });
      const { task, error } = await response.json();
      assert.doesNotMatch(task?.status.state ?? 'FAILED', /FAILED/, JSON.stringify(error ?? task.status));
      const result = task.artifacts?.[0].parts.map((part) => part.text ?? JSON.stringify(part)).join();
      const files = task.artifacts?.[0].parts.flatMap((part) => part.raw ?? []);
      return { text: task.status.message.parts[0].text, result, files };
    };
}

/** Each framework calls Tercet, and is mounted by it. */
export async function a2aChecks(gateway, model, python) {
  const clients = { ...CLIENTS, ...python?.clients };
  const servers = { ...SERVERS, ...python?.servers };
  const checks = [];
  for (const [framework, connect] of Object.entries(clients))
    for (const [name, run] of Object.entries(AS_CLIENT)) {
      const target = name === 'assistant' ? gateway.withAssistant : gateway;
      checks.push([`${framework}, as an A2A client: ${name}`, async () => run(await connect(target))]);
    }
  for (const [framework, serve] of Object.entries(servers)) {
    const converse = await mount(await serve(model));
    for (const [name, run] of Object.entries(AS_SERVER))
      // Mastra's scripted model is behind the chat completions API, whose replies hold no files.
      if (framework !== 'Mastra' || name !== 'file in the reply')
        checks.push([`${framework}, mounted: ${name}`, () => run(converse())]);
  }
  return checks;
}
