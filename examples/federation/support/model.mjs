import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/* Stands in for a language model, behind OpenAI's chat completions API. It is a script that knows one kind of request. */

const say = (content) => ({ content });
const call = (name, input) => ({
  tool_calls: [
    { index: 0, id: name, type: 'function', function: { name, arguments: JSON.stringify(input) } },
  ],
});

function reply(messages) {
  const request = messages.findLastIndex(({ role }) => role === 'user');
  const orderId = /refund.*\b([A-Z]-\d+)/i.exec(messages[request].content)?.[1];
  if (!orderId) return say('I am only a script. Ask me to refund the order A-1 or A-2.');

  const results = messages.slice(request).filter(({ role }) => role === 'tool');
  const failure = results.find(({ content }) => content.startsWith('Error'));
  if (failure) return say(`That did not work. ${failure.content}`);

  const [advice, found, done] = results.map(({ content }) => JSON.parse(content));
  if (!advice) return call('advise_on_return', { orderId });
  if (!advice.returnable) return say(`It is too late to return ${orderId}.`);
  if (!found) return call('discover', { q: 'refund a customer' });
  if (found.results.length === 0) return say('No team offers refunds just now.');
  const [{ agentId, action }] = found.results;
  if (!done) return call('invoke', { agentId, action, input: { orderId, cents: advice.cents } });
  const { cents, approvedBy } = done.result;
  return say(`The ${agentId} team refunded ${cents} cents for ${orderId}, approved by ${approvedBy}.`);
}

createServer(async (request, response) => {
  if (request.method === 'GET') return response.end(JSON.stringify({ data: [{ id: 'scripted' }] }));
  const delta = { role: 'assistant', ...reply((await json(request)).messages) };
  const choices = [{ index: 0, delta, finish_reason: delta.tool_calls ? 'tool_calls' : 'stop' }];
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  response.end(`data: ${JSON.stringify({ id: 'scripted', choices })}\n\ndata: [DONE]\n\n`);
}).listen(8091, '127.0.0.1', () => console.log('The scripted model is at http://127.0.0.1:8091/v1'));
