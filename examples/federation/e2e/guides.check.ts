// Too slow for `npm test`, so it runs as `npm run check:guides`.
import { useGuides } from '../../../apps/e2e/src/support/guides.js';
import { until } from '../../../apps/e2e/src/support/waiting.js';

const open = useGuides();

test('a gateway answers from a REST API and an MCP server that its callers cannot reach', async () => {
  await open('existing-servers.md', 'federation').follow();
});

test("a request in prose waits for another team's approval, survives kill -9 of both, and is answered", async () => {
  // A real model in the environment must not be called.
  const guide = open('other-teams.md', 'federation', { MODEL_URL: '', MODEL_NAME: '', MODEL_KEY: '' });
  await guide.follow('/approvals');
  // Once support polls billing's task, it has recorded that it sent the call.
  await until(() => guide.output().includes('"tool":"task_get"'));
  await guide.follow();
}, 240_000);
