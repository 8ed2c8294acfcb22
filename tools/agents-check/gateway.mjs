import { setTimeout as sleep } from 'node:timers/promises';
import { Content, defineTool } from 'tercet';
import { startGateway } from 'tercet/testing';

const APPROVAL_MS = 3000;

const tool = (options, handler) => defineTool({ description: 'For the check.', ...options }, handler);
const COLOR = { type: 'object', properties: { color: { type: 'string' } }, required: ['color'] };
const toolsFor = (seconds) => [
  tool({ name: 'slow', effect: 'read' }, () => sleep(seconds * 1000, 'slow is done')),
  tool({ name: 'question', effect: 'read' }, async (_input, ctx) => {
    const { color } = await ctx.ask('paint', { message: 'Which color?', schema: COLOR });
    return color === 'green' ? 'question is done' : 'wrong answer';
  }),
  tool({ name: 'approval' }, () => 'approval is done'),
  tool({ name: 'stream', effect: 'read', slow: true }, (_input, ctx) => {
    for (const chunk of ['one ', 'two ']) ctx.emit(chunk);
    return 'stream is done';
  }),
  tool({ name: 'file' }, (_input, { message }) => {
    const sent = message.parts.find(({ raw }) => raw)?.raw ?? '';
    return Content.file(Buffer.from(`Read: ${sent}`), { name: 'reply.txt', mediaType: 'text/plain' });
  }),
];

/** Approves each held call a few seconds after it first sees it. */
async function approveAll({ url, headersFor }) {
  const headers = {
    ...headersFor({ id: 'key:fiona', groups: ['finance'] }),
    'content-type': 'application/json',
  };
  for (;;) {
    const { approvals } = await (await fetch(`${url}/approvals`, { headers })).json();
    await sleep(approvals.length > 0 ? APPROVAL_MS : 200);
    for (const { task_id } of approvals)
      await fetch(`${url}/approvals/${task_id}`, { method: 'POST', headers, body: '{"decision":"approve"}' });
  }
}

/** The gateway that the frameworks call. `withAssistant` is the same one, for a caller who has the assistant too. */
export async function startGatewayWithApprover(flags, model) {
  const gateway = await startGateway({
    modules: toolsFor(flags.seconds),
    parts: ['mcp', 'a2a', 'worker'],
    config: {
      tasks: { maxWait: flags['max-wait'] },
      assistant: { model: { url: model.baseURL, name: 'scripted' } },
      auth: { apiKeys: ['agent', 'writer'].map((id) => ({ id, key: `a-key-for-the-${id}` })) },
      expose: [
        { tools: ['assistant', 'question'], to: ['key:writer'] },
        { tools: ['slow', 'question', 'stream', 'file'], to: ['key:agent'] },
        { tools: ['approval'], to: ['key:agent'], approvers: ['group:finance'] },
      ],
    },
  });
  void approveAll(gateway);
  const as = (caller) => ({ url: gateway.url, headers: gateway.headersFor(caller) });
  return { ...as('key:agent'), withAssistant: as('key:writer') };
}
