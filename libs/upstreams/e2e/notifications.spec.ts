import { once } from 'node:events';
import { describeStores } from '#store/fixtures';
import { useCleanup } from '../../../apps/e2e/src/support/cleanup.js';
import { ERAS, useClients } from '../../../apps/e2e/src/support/mcp-clients.js';
import { until } from '../../../apps/e2e/src/support/waiting.js';
import { everythingOverHttp } from './fixtures/everything.js';
import { useListeners, useMounting } from './fixtures/hosting.js';
import { said, scriptedListener } from './fixtures/scripted.js';

const connect = useClients();
const mount = useMounting();
const listen = useListeners();
const own = useCleanup();

async function listening(era, target, key = 'alice') {
  const [logs, updates] = [[], []];
  const on = {
    'notifications/message': (params) => void logs.push(params),
    'notifications/resources/updated': ({ uri }) => void updates.push(uri),
  };
  return Object.assign(await connect(era, target, { key, on }), { logs, updates });
}

test("a call's log messages reach its caller, at their level and without the upstream's credentials", async () => {
  const { url } = await listen(
    scriptedListener({
      'tools/list': { tools: [{ name: 'work' }] },
      'tools/call'({ _meta }, { notify, request }) {
        for (const level of _meta['io.modelcontextprotocol/logLevel'] ? ['info', 'error'] : [])
          notify('notifications/message', { level, logger: 'db', data: { using: request.headers.key } });
        return said('Done.');
      },
    }),
  );
  const alice = await listening(
    ERAS[1],
    await mount({ up: { mcp: url, headers: { key: 'hunter2-hunter2' } } }),
  );
  await alice.setLoggingLevel('warning');
  await alice.call('up_work');
  expect(alice.logs).toEqual([{ level: 'error', logger: 'db', data: { using: '[secret]' } }]);
});

test('a 2026 server has one stream for all that is subscribed to, which ends with the last subscriber', async () => {
  const streams = new Set<{ uris: string[]; notify(method: string, params: object): void }>();
  const capabilities = { resources: { subscribe: true } };
  const methods = {
    'tools/list': { tools: [] },
    'resources/templates/list': { resourceTemplates: [{ name: 'order', uriTemplate: 'orders://{id}' }] },
    async 'subscriptions/listen'({ notifications }, { notify, response }) {
      const stream = { uris: notifications.resourceSubscriptions, notify };
      streams.add(stream);
      notify('notifications/subscriptions/acknowledged', { notifications });
      await once(response, 'close');
      streams.delete(stream);
    },
  };
  const gateway = await mount({
    up: { mcp: (await listen(scriptedListener(methods, { capabilities }))).url },
  });
  const [alice, bob] = [await listening(ERAS[0], gateway), await listening(ERAS[0], gateway, 'bob')];
  const subscriptions = [
    await alice.listen({ resourceSubscriptions: ['orders://1'] }),
    await bob.listen({ resourceSubscriptions: ['orders://eu:2'] }),
  ];
  await until(() => streams.size === 1);
  const [{ uris, notify }] = streams;
  for (const uri of uris) notify('notifications/resources/updated', { uri });
  await until(() => alice.updates.length > 0 && bob.updates.length > 0);
  expect([alice.updates, bob.updates]).toEqual([['orders://1'], ['orders://eu:2']]);
  await Promise.all(subscriptions.map((subscription) => subscription.close()));
  await until(() => streams.size === 0);
});

describeStores("what a server says in a caller's session", (newStore) => {
  test('reaches that caller on any replica, and no one else', async () => {
    const everything = await own(everythingOverHttp());
    const upstreams = { up: { mcp: `${(await listen(everything.listener)).url}/mcp` } };
    const store = newStore();
    const replicas = await Promise.all([mount(upstreams, { store }), mount(upstreams, { store })]);
    const [alice, bob] = [
      await listening(ERAS[1], { replicas }),
      await listening(ERAS[1], { replicas }, 'bob'),
    ];
    const [both, onlyBobs] = (await alice.listResources()).resources.map(({ uri }) => uri);

    // The server logs each subscription, and sends an update for each as soon as it is told to.
    await bob.subscribeResource({ uri: both });
    await alice.subscribeResource({ uri: both });
    await until(async () => {
      await alice.call('up_toggle-subscriber-updates');
      return alice.updates.includes(both);
    });
    await bob.subscribeResource({ uri: onlyBobs });
    await until(() => JSON.stringify(bob.logs).includes(onlyBobs));
    expect(bob.updates).toEqual([]);
    expect(JSON.stringify(alice.logs)).not.toContain(onlyBobs);
  });
});
