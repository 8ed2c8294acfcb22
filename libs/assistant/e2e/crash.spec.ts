import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CLIENTS } from '../../../apps/e2e/src/support/a2a-clients.js';
import { callerOf } from '../../../apps/e2e/src/support/caller.js';
import { useCleanup } from '../../../apps/e2e/src/support/cleanup.js';
import { http, settings } from '../../../apps/e2e/src/support/gateways.js';
import { ROOT, useProcesses } from '../../../apps/e2e/src/support/processes.js';
import { until } from '../../../apps/e2e/src/support/waiting.js';
import { startScriptedModel } from '../../../tools/scripted-model.mjs';

const { project, serve } = useProcesses();
const use = useCleanup();

test('after kill -9, each task goes on from its last step, and no write is repeated', async () => {
  let isFirstLife = true;
  const model = await use(
    startScriptedModel(({ said, results, request }) => {
      if (request.headers.authorization ?? request.headers['openai-organization']) throw new Error('A leak.');
      const tool = said.split(' ')[results.length];
      // The first process is killed while it waits for the turn after the refund.
      if (tool === 'notify' && isFirstLife) return undefined;
      return tool ? { tool } : results.join();
    }),
  );
  const folder = project({
    'tercet.yaml': settings({
      modules: [join(ROOT, 'libs/assistant/e2e/fixtures/writes.ts')],
      // The name is reached only through the proxy, which the model plays too.
      assistant: { model: { url: 'http://model.invalid/v1', name: 'scripted' } },
      expose: [
        { tools: ['*'], to: ['group:staff'] },
        { tools: ['payout'], to: ['group:staff'], approvers: ['group:finance'] },
      ],
      secrets: ['a secret for this test'],
      tasks: { encrypt: true },
    }),
  });
  const proxy = new URL(model.settings.url).origin;
  const env = { HTTP_PROXY: proxy, http_proxy: proxy, OPENAI_API_KEY: 'other', OPENAI_ORG_ID: 'other' };
  const effects = () => readFileSync(join(folder, 'effects'), 'utf8').trim().split('\n').sort();
  const inbox = async ({ url }) => (await http(`${url}/approvals`, { key: 'fiona' })).body.approvals;

  const doomed = await serve(folder, { env });
  const client = await CLIENTS[0][1](doomed.url, 'alice');
  const tasks = await Promise.all(
    ['refund notify', 'hang hang', 'payout'].map((text) => client.send(text, { wait: false })),
  );
  await until(async () => effects().length === 2 && model.requests.length === 4 && (await inbox(doomed))[0]);
  await doomed.kill('SIGKILL');

  isFirstLife = false;
  const next = await serve(folder, { env });
  const [held] = await inbox(next);
  await http(`${next.url}/approvals/${held.task_id}`, { key: 'fiona', body: { decision: 'approve' } });
  const alice = callerOf(next, 'alice');
  const ended = await Promise.all(tasks.map(({ id }) => alice.final(id)));
  expect(ended.map(({ result, error }) => result?.value.answer ?? error.code)).toEqual([
    'done,done',
    'outcome_unknown',
    'done',
  ]);
  expect(effects()).toEqual(['hang', 'notify', 'payout', 'refund']);
  // Only the turn that was cut off is made again.
  expect(model.requests).toHaveLength(4 + 2 + 1);

  await alice.call('assistant', { message: 'refund', conversationId: tasks[0].contextId });
  await until(() => model.requests.slice(7).some(({ messages }) => messages[1].content === 'refund notify'));
  const stored = readdirSync(join(folder, '.tercet')).filter((name) => name.startsWith('state.db'));
  const bytes = stored.map((name) => readFileSync(join(folder, '.tercet', name), 'latin1')).join();
  expect([bytes.includes(tasks[0].id), bytes.includes('refund notify')]).toEqual([true, false]);
});
