import { USAGE } from '../../../tools/scripted-model.mjs';
import { calling, useShop } from './fixtures/shop.js';

const REFUND = { tool: 'refund', input: { orderId: 'A-17', cents: 5 } };
const STATUS = { tool: 'order_status', input: { orderId: 'A-17' } };

const shop = useShop({
  perTask: { turns: 3, tokens: 20_000 },
  perCaller: { turns: '200/mo', tokens: '30000/mo' },
});

let callers = 0;
/** Asks as a caller who has spent nothing yet, and gives the answer or the error. */
const ask = (message = 'Hi', id = `key:${++callers}`) =>
  shop.gateway
    .as({ id, groups: ['staff'] })
    .call('assistant', { message })
    .then(
      ({ answer }) => answer,
      ({ code, message }) => `${code}: ${message}`,
    );

const sending = (status, body) => (turn) =>
  void turn.response.writeHead(status, { 'retry-after-ms': '1' }).end(body);
const events = (...chunks) =>
  chunks.map((chunk) => `data: ${JSON.stringify({ id: 'c', ...chunk })}\n\n`).join('');
const choice = (delta, finish_reason = null) => ({
  choices: [{ index: 0, delta: { role: 'assistant', ...delta }, finish_reason }],
});
const NONSENSE = "tool_error: The assistant's model sent something that is not a whole chat completion.";

test.each([
  ['a server error', sending(503, 'Busy'), "tool_unavailable: The assistant's model answered with HTTP 503."],
  [
    'a wrong key',
    sending(401, '{"error":{"message":"Bad key sk-1"}}'),
    "tool_unavailable: The assistant's model answered with HTTP 401.",
  ],
  [
    'no answer',
    ({ response }) => void response.destroy(),
    "tool_unavailable: The assistant's model could not be reached.",
  ],
  [
    'an error in the stream',
    sending(200, events({ error: { message: 'Oops' } })),
    "tool_unavailable: The assistant's model answered with an error.",
  ],
  ['a web page', sending(200, '<html>'), NONSENSE],
  ['broken JSON', sending(200, 'data: {"choices":\n\n'), NONSENSE],
  ['other JSON', sending(200, events({ hello: 1 })), NONSENSE],
  ['half an answer', sending(200, events(choice({ content: 'It' }))), NONSENSE],
  [
    'a cut-off answer',
    sending(200, events(choice({ content: 'It' }, 'length'))),
    "tool_error: The assistant's model broke off its answer (length).",
  ],
  ['an empty answer', () => ' ', "tool_error: The assistant's model gave an empty answer."],
  ['a refusal', sending(200, events(choice({ refusal: 'No.' }, 'stop'))), 'No.'],
])('a model that gives %s', async (_name, script, expected) => {
  shop.script = script;
  expect(await ask()).toBe(expected);
});

test('a model that fails once is asked again', async () => {
  shop.script = (turn) => ((shop.script = () => 'Better.'), sending(429)(turn));
  expect(await ask()).toBe('Better.');
});

test('a failure after a write says so, and not that it is safe to try again', async () => {
  shop.script = (turn) => (turn.results.length > 0 ? sending(503)(turn) : [STATUS, REFUND, { tool: 'wipe' }]);
  expect(await ask()).toBe(
    "tool_error: The assistant's model answered with HTTP 503. By then it had called: refund.",
  );
});

test('a model that only ever calls tools is told to answer in its last turn, whose calls are not made', async () => {
  shop.script = () => STATUS;
  expect(await ask()).toBe('too_large: The assistant had no answer after 3 turns (assistant.perTask.turns).');
  expect(shop.model.requests.slice(-3).map(({ tool_choice }) => tool_choice)).toEqual([
    undefined,
    undefined,
    'none',
  ]);
  expect(shop.ran).toHaveLength(2);
});

test("a task's tokens are capped before a request, during it and over all of them", async () => {
  const capped = /^too_large: .*assistant\.perTask\.tokens/;
  const before = shop.model.requests.length;
  expect(await ask('word '.repeat(20_000))).toMatch(capped);
  expect(shop.model.requests).toHaveLength(before);

  shop.script = ({ response }) =>
    void response.writeHead(200).write(events(choice({ reasoning: 'hm'.repeat(50_000) })));
  expect(await ask()).toMatch(capped);

  const call = { index: 0, type: 'function', function: { name: 'export', arguments: '' } };
  const usage = { prompt_tokens: 19_900, completion_tokens: 1 };
  shop.script = sending(200, events({ ...choice({ tool_calls: [call] }, 'tool_calls'), usage }));
  expect(await ask()).toMatch(capped);
  expect(shop.model.requests).toHaveLength(before + 2);
});

test("a caller's tokens are limited over their tasks, even those that run at once", async () => {
  const usage = { prompt_tokens: 12_000, completion_tokens: 1 };
  shop.script = sending(200, events({ ...choice({ content: 'Yes.' }, 'stop'), usage }));
  const answers = await Promise.all([1, 2, 3, 4].map(() => ask('word '.repeat(9000), 'key:greedy')));
  const refused = expect.stringMatching(/^rate_limited: .* 30000\/mo for the assistant's tokens/);
  expect(answers.sort()).toEqual(['Yes.', 'Yes.', refused, refused]);
  expect([await ask('Hi', 'key:greedy'), await ask('Hi', 'key:greedy'), await ask()]).toEqual([
    'Yes.',
    refused,
    'Yes.',
  ]);
});

test('turns and tokens are in the metrics', async () => {
  const read = async () => {
    const text = await shop.metrics();
    return ['turns_total{outcome="ok"}', 'tokens_total{type="input"}', 'tokens_total{type="output"}'].map(
      (name) => Number(text.split(`\ntercet_assistant_${name} `)[1]?.split('\n')[0] ?? 0),
    );
  };
  const before = await read();
  shop.script = calling([STATUS.tool, STATUS.input]);
  await ask();
  const added = (await read()).map((count, at) => count - before[at]);
  expect(added).toEqual([2, 2 * USAGE.prompt_tokens, 2 * USAGE.completion_tokens]);
});

describe('with a short timeout, and one turn for each caller', () => {
  const hurried = useShop({ model: { timeout: '50ms' }, perCaller: { turns: '1/mo' } });

  test('a silent model times out, and that turn counts', async () => {
    hurried.script = () => undefined;
    const send = () => hurried.gateway.as('key:alice').call('assistant', { message: 'Hi' });
    await expect(send()).rejects.toMatchObject({
      code: 'timeout',
      message: expect.stringMatching(/0\.05 s/),
    });
    await expect(send()).rejects.toMatchObject({
      code: 'rate_limited',
      message: expect.stringMatching(/turns/),
    });
  });
});
