import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/**
 * Starts a model on loopback that streams what a script says, behind OpenAI's chat completions API.
 *
 * The script gets `{ said, results, tools, body, response }`: the user's last message, the text of each tool result
 * since then, the names of the declared functions, the whole request, and Node's response. It returns text, a call as
 * `{ tool, input }`, or an iterable of those, which may be async. If it returns nothing, it has the response to itself.
 *
 * @example
 * const model = await startScriptedModel(({ results }) => results[0] ?? { tool: 'order_status', input: { orderId: 'A-17' } });
 * const config = { assistant: { model: model.settings } };
 */
export async function startScriptedModel(script) {
  const requests = [];
  const server = createServer(async (request, response) => {
    try {
      const body = await json(request);
      requests.push(body);
      checkRequest(body);
      const reply = await script({ ...turnOf(body), body, request, response });
      if (reply !== undefined) await stream(reply, body, response);
    } catch (error) {
      if (response.headersSent) response.destroy();
      else response.writeHead(400).end(JSON.stringify({ error: { message: error.message } }));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    /** The value of `assistant.model`. */
    settings: { url: `http://127.0.0.1:${server.address().port}/v1`, name: 'scripted' },
    requests,
    stop: () => new Promise((resolve) => server.close(resolve).closeAllConnections()),
  };
}

/** What every turn is said to cost. */
export const USAGE = { prompt_tokens: 1000, completion_tokens: 10, total_tokens: 1010 };

function turnOf({ messages, tools = [] }) {
  const asked = messages.findLastIndex(({ role }) => role === 'user');
  const results = messages.slice(asked).flatMap(({ role, content }) => (role === 'tool' ? content : []));
  return { said: messages[asked].content, results, tools: tools.map((tool) => tool.function.name) };
}

/** The rules of the real API that its types cannot state. */
function checkRequest({ messages, tools = [] }) {
  const names = tools.map((tool) => tool.function.name);
  if (names.length > 128 || new Set(names).size < names.length)
    throw new Error('Too many tools, or one twice.');
  let unanswered = [];
  for (const { role, tool_calls = [], tool_call_id } of [...messages, {}]) {
    if (unanswered.shift() !== tool_call_id) throw new Error('Each call must be followed by its result.');
    if (role === 'assistant') unanswered = tool_calls.map(({ id }) => id);
  }
}

async function stream(reply, { model, messages, stream_options }, response) {
  const send = (fields) => {
    const chunk = { id: 'chatcmpl-1', object: 'chat.completion.chunk', created: 0, model, ...fields };
    response.write(`data: ${JSON.stringify(chunk)}\n\n`);
  };
  const sendDelta = (delta, finish_reason = null) => send({ choices: [{ index: 0, delta, finish_reason }] });
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  sendDelta({ role: 'assistant' });
  let calls = 0;
  for await (const piece of typeof reply === 'string' || reply.tool !== undefined ? [reply] : reply) {
    if (typeof piece === 'string') {
      sendDelta({ content: piece });
      continue;
    }
    const { tool: name, input = {} } = piece;
    const index = calls++;
    const id = `call_${messages.length}_${index}`;
    sendDelta({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }] });
    const text = typeof input === 'string' ? input : JSON.stringify(input);
    sendDelta({ tool_calls: [{ index, function: { arguments: text } }] });
  }
  sendDelta({}, calls > 0 ? 'tool_calls' : 'stop');
  if (stream_options?.include_usage) send({ choices: [], usage: USAGE });
  response.end('data: [DONE]\n\n');
}
