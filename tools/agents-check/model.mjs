import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const textOf = (content) =>
  typeof content === 'string' ? content : content.map(({ text }) => text).join('');

/** Calls the tool that the user's last word names, and then does just what each result's `next` says. Failing that, it repeats the result, or an image in base64. */
function nextMessage({ messages, tools }) {
  const last = messages.at(-1);
  const image = last.content.find?.(({ image_url }) => image_url)?.image_url.url;
  if (image) return { content: `Read: ${image.split(',')[1]}` };
  // Frameworks wrap a result in JSON of their own, to any depth.
  const text = textOf(last.content).replaceAll('\\', '');
  const call = (tool, input) => {
    const { name } = tools.map((each) => each.function).find(({ name }) => name.endsWith(tool));
    const id = `call_${randomUUID()}`;
    const made = { index: 0, id, type: 'function', function: { name, arguments: input } };
    return { content: null, tool_calls: [made] };
  };
  if (last.role === 'user') return call(text.split(' ').at(-1), '{}');
  const [, tool, input] = /Call (task_\w+) with (\{.*?\}+)/.exec(text) ?? [];
  return tool ? call(tool, input.replace('<answer>', '{"color":"green"}')) : { content: text };
}

/** Starts a scripted model on loopback, behind OpenAI's chat completions API. */
export async function startModel() {
  const server = createServer(async (request, response) => {
    const asked = await json(request);
    const message = { role: 'assistant', ...nextMessage(asked) };
    const finish_reason = message.tool_calls ? 'tool_calls' : 'stop';
    const completion = JSON.stringify({
      id: randomUUID(),
      object: asked.stream ? 'chat.completion.chunk' : 'chat.completion',
      created: 0,
      model: 'scripted',
      choices: [{ index: 0, [asked.stream ? 'delta' : 'message']: message, finish_reason }],
      usage: { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 },
    });
    response.setHeader('content-type', asked.stream ? 'text/event-stream' : 'application/json');
    response.end(asked.stream ? `data: ${completion}\n\ndata: [DONE]\n\n` : completion);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { baseURL: `http://127.0.0.1:${server.address().port}/v1`, apiKey: 'none' };
}
