import { call, rpcOf } from '../../../apps/e2e/src/support/a2a-wire.js';
import { useServers } from '../../../apps/e2e/src/support/servers.js';
import { useMounting } from './fixtures/hosting.js';

/* The forms in which Google's ADK and Mastra ask. tools/agents-check runs the frameworks themselves. */

const serve = useServers();
const mount = useMounting();

/** Mounts an agent that asks with the parts in a message's text, and whose result is the parts of the answer. */
async function mountAgent(asking = 'input-required') {
  const agent = await serve(({ method, body }) => {
    if (method === 'GET') return { body: { name: 'Agent', url: '/', protocolVersion: '0.3.0' } };
    const { id, params } = JSON.parse(body);
    const { taskId, parts } = params.message;
    const asked = !taskId && parts.length === 1 && JSON.parse(parts[0].text);
    const message = { parts: asked || [{ data: { received: parts } }] };
    return {
      body: { id, result: { id: 't', status: { state: asked ? asking : 'completed', message } } },
    };
  });
  return mount({ up: { a2a: agent.url } }, { parts: ['a2a', 'anp', 'worker'] });
}

const fields = (properties) => ({ type: 'object', properties, required: Object.keys(properties) });
const COLOR = fields({ color: { type: 'string' } });
const adkCall = (name, args, id = 'c1') => ({
  data: { id, name, args },
  metadata: { adk_type: 'function_call', adk_is_long_running: true },
});
const adkResponse = (name, response, id = 'c1') => ({
  kind: 'data',
  data: { id, name, response },
  metadata: { adk_type: 'function_response' },
});
const mastra = (text, run, schema) => [
  { text },
  {
    data: {
      suspendPayload: { toolName: 'paint', args: { wall: 1 }, ...run },
      resumeSchema: JSON.stringify(schema),
    },
  },
];
const MAY_IT = 'May the agent call "paint" with {"wall":1}?';

const CASES = [
  {
    parts: [adkCall('adk_request_input', { message: 'Which?', response_schema: COLOR })],
    questions: { reply: { message: 'Which?', schema: COLOR } },
    answers: { reply: { color: 'red' } },
    sent: [adkResponse('adk_request_input', { color: 'red' })],
  },
  {
    parts: [
      { text: 'One moment.' },
      adkCall('adk_request_confirmation', { originalFunctionCall: { name: 'paint', args: { wall: 1 } } }),
      adkCall('get_user_choice', { options: ['a', 'b'] }, 'c2'),
      adkCall('ask_owner', { about: 'price' }, 'c3'),
    ],
    questions: {
      reply: { message: MAY_IT, schema: fields({ confirmed: { type: 'boolean' } }) },
      reply2: { schema: fields({ result: { enum: ['a', 'b'] } }) },
      reply3: { message: 'The agent waits for the result of "ask_owner" with {"about":"price"}.' },
    },
    answers: { reply: { confirmed: false }, reply2: { result: 'b' }, reply3: { result: 'ten' } },
    sent: [
      adkResponse('adk_request_confirmation', { confirmed: false }),
      adkResponse('get_user_choice', { result: 'b' }, 'c2'),
      adkResponse('ask_owner', { result: 'ten' }, 'c3'),
    ],
  },
  {
    parts: mastra('Which?', { suspendPayload: {} }, COLOR),
    questions: { reply: { message: 'Which?', schema: COLOR } },
    answers: { reply: { color: 'red' } },
    sent: [{ kind: 'data', data: { color: 'red' } }],
  },
  {
    parts: mastra('Which?', { suspendPayload: {} }, { type: 'string' }),
    questions: { reply: { message: 'Which?', schema: fields({ text: { type: 'string' } }) } },
    answers: { reply: { text: 'red' } },
    sent: [{ kind: 'text', text: 'red' }],
  },
  {
    parts: mastra('Additional input is required to continue this task.', {}, {}),
    questions: { reply: { message: MAY_IT, schema: fields({ approved: { type: 'boolean' } }) } },
    answers: { reply: { approved: true } },
    sent: [{ kind: 'data', data: { approved: true } }],
  },
];

test("an agent's question keeps its schema, and is answered in the form that its framework takes", async () => {
  const { alice } = await mountAgent();
  for (const { parts, questions, answers, sent } of CASES) {
    const { task_id } = await alice.call('up_ask', { text: JSON.stringify(parts) });
    expect((await alice.reaches(task_id, 'input_required')).questions).toMatchObject(questions);
    await alice.call('task_respond', { task_id, answers });
    expect((await alice.final(task_id)).result).toEqual({ received: sent });
  }
});

test.each(['input-required', 'auth-required'])(
  "an ADK agent's request for a credential, which holds its secret, fails the call: %s",
  async (state) => {
    const { alice } = await mountAgent(state);
    const parts = [adkCall('adk_request_credential', { authConfig: { clientSecret: 'hush' } })];
    expect((await alice.call('up_ask', { text: JSON.stringify(parts) })).error.message).toBe(
      'The agent asks for a credential, which a gateway does not pass on.',
    );
  },
);

test('the files of an A2A message go on to the agent', async () => {
  const files = [
    { raw: 'aGk=', filename: 'a.txt', mediaType: 'text/plain' },
    { url: 'http://127.0.0.1:1/b.pdf', metadata: { adk_type: 'mine' } },
  ];
  const { task } = await rpcOf(await mountAgent(), 'alice').send([
    call('up_ask', { text: 'Read' }),
    ...files,
  ]);
  expect(task.artifacts[0].parts[0].data.received).toEqual([
    { kind: 'text', text: 'Read' },
    { kind: 'file', file: { bytes: 'aGk=', name: 'a.txt', mimeType: 'text/plain' } },
    { kind: 'file', file: { uri: 'http://127.0.0.1:1/b.pdf' } },
  ]);
});
