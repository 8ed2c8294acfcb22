import { describeEveryStore } from '#store/fixtures';
import { callerOf } from '../../../apps/e2e/src/support/caller.js';
import { http, useGateways } from '../../../apps/e2e/src/support/gateways.js';
import { useProcesses } from '../../../apps/e2e/src/support/processes.js';
import { tool } from '../../../apps/e2e/src/support/tools.js';
import { dumpStore } from '../../../apps/e2e/src/upgrade/stores.js';

const start = useGateways();
const { run } = useProcesses();

const TOOLS = [
  tool({ resumable: true, uses: ['inner'] }, (input, ctx) => ctx.call('inner', input)),
  tool({ name: 'inner' }, (input) => input),
];
const key = (id, tenant, group) => ({ id, tenant, key: `${id}-${tenant}`, groups: [group] });
const SETTINGS = {
  auth: {
    apiKeys: [key('ada', 'acme', 'staff'), key('ada', 'globex', 'staff'), key('olga', 'acme', 'operators')],
  },
  directory: { registrants: ['group:staff'] },
  egress: { allow: ['127.0.0.1:9'] },
};

describeEveryStore('tercet erase', (newLocation) => {
  test("leaves nothing of a caller's in the store but its audit record, and all of their namesake's", async () => {
    const store = newLocation();
    const gateway = await start(TOOLS, { ...SETTINGS, store });
    const ids = {};
    for (const tenant of ['acme', 'globex']) {
      const [key, secret] = [`ada-${tenant}`, `secret-of-${tenant}`];
      const message = {
        messageId: 'm',
        role: 'ROLE_USER',
        parts: [{ data: { skill: 'work', input: { secret } } }],
      };
      const { id } = (await http(`${gateway.url}/a2a/message:send`, { key, body: { message } })).body.task;
      const hook = { key, body: { url: 'http://127.0.0.1:9/hook' } };
      expect(
        (await http(`${gateway.url}/a2a/tasks/${id}/pushNotificationConfigs`, hook)).status,
      ).toBeLessThan(300);
      const agent = { agentId: secret, endpoint: 'http://127.0.0.1:9/rpc', capabilities: [{ action: 'a' }] };
      await callerOf(gateway, key).call('register', agent);
      ids[tenant] = id;
    }

    const tercet = (...args) => run([...args, '--url', gateway.adminUrl, '--key', 'olga-acme']);
    expect(await tercet('erase', 'key:ada')).toMatchObject({
      code: 0,
      stdout:
        'Erased key:ada of acme. Tasks: 2 (0 canceled first). Directory entries: 1. Upstream sessions and grants: 0.\n',
    });

    const dump = await dumpStore(store);
    const isStored = (tenant) =>
      [`secret-of-${tenant}`, `task/${ids[tenant]}`, `follower/a2a/${ids[tenant]}`].map((text) =>
        dump.split('\n').some((line) => line.includes(text) && !line.startsWith('INSERT INTO bus')),
      );
    expect([isStored('acme'), isStored('globex')]).toEqual([Array(3).fill(false), Array(3).fill(true)]);
    const { body } = await http(`${gateway.adminUrl}/api/audit?outcome=erased`, { key: 'olga-acme' });
    expect(body.records).toMatchObject([{ caller: 'key:olga', subject: 'key:ada', tenant: 'acme' }]);
  });
});

test('only an operator may erase, and only one caller at a time', async () => {
  const { adminUrl } = await start(TOOLS);
  const erase = async (key, caller) =>
    (await http(`${adminUrl}/api/erase`, { key, body: { caller } })).status;
  expect([await erase('alice', 'key:bob'), await erase('olga', 'key:bob')]).toEqual([403, 200]);
  for (const caller of ['bob', 'anonymous', 'anyone', 'group:staff', 'did:web:example.com:*'])
    expect([caller, await erase('olga', caller)]).toEqual([caller, 400]);
});
