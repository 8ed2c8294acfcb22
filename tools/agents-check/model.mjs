import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const textOf = (content) =>
  typeof content === 'string' ? content : content.map(({ text }) => text).join('');

/** Calls the tool that the user names, and then does just what each result's `next` says. Failing that, it repeats the result, or an image in base64. */
function nextMessage({ messages, tools }) {
  const last = messages.at(-1);
  const image = last.content.find?.(({ image_url }) => image_url)?.image_url.url;
  if (image) return { content: `Read: ${image.split(',')[1]}` };
  // Frameworks wrap a result in JSON of their own, to any depth.
  const text = textOf(last.content).replaceAll('\\', '');
  const call = (tool, input) => {
    const { name } = tools.map((each) => each.function).find(({ name }) => name.endsWith(tool));
    const id = `call_${randomUUID()}`;
    return { content: null, tool_calls: [{ id, type: 'function', function: { name, arguments: input } }] };
  };
  if (last.role === 'user') return call(text, '{}');
  const [, tool, input] = /Call (task_\w+) with (\{.*?\}+)/.exec(text) ?? [];
  return tool ? call(tool, input.replace('<answer>', '{"color":"green"}')) : { content: text };
}

/** Starts a scripted model on loopback, behind OpenAI's chat completions API. */
export async function startModel() {
  const server = createServer(async (request, response) => {
    const message = { role: 'assistant', ...nextMessage(await json(request)) };
    const choices = [{ index: 0, message, finish_reason: message.tool_calls ? 'tool_calls' : 'stop' }];
    const usage = { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 };
    response.setHeader('content-type', 'application/json');
    response.end(
      JSON.stringify({
        id: randomUUID(),
        object: 'chat.completion',
        created: 0,
        model: 'scripted',
        choices,
        usage,
      }),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { baseURL: `http://127.0.0.1:${server.address().port}/v1`, apiKey: 'none' };
}
