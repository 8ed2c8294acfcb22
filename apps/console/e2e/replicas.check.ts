import { setTimeout as sleep } from 'node:timers/promises';
import { ToolError } from 'tercet';
import { describeEveryStore, describeRedis, startRedis, temporaryFiles } from '#store/fixtures';
import { harness } from '../../../libs/store/fixtures/harness.js';
import { callerOf } from '../../e2e/src/support/caller.js';
import { bearer, http, useGateways } from '../../e2e/src/support/gateways.js';
import { tool } from '../../e2e/src/support/tools.js';
import { button, describeBrowser, rowsOf, visit, waitForText, waitForTexts } from './browser.js';

const start = useGateways();
const stores = harness();
const newFile = temporaryFiles();

const lookup = tool({ name: 'lookup', effect: 'read' }, () => 'found');
const mail = tool({ name: 'mail', slow: true }, async () => {
  await sleep(120);
  throw new ToolError('The relay refused.');
});

describeBrowser('the whole deployment', (open) => {
  describeEveryStore('of two replicas', (newStore) => {
    test("is added up in the overview and the audit, with each failed task's error and time", async () => {
      const store = newStore();
      const first = await start([lookup, mail], { store }, ['anp']);
      const second = await start([lookup, mail], { store }, ['anp', 'worker']);
      for (const replica of [first, second, second]) await callerOf(replica, 'alice').call('lookup');
      for (const replica of [first, second]) await callerOf(replica, 'bob').call('mail');

      const page = await open(first, 'olga');
      await waitForTexts(rowsOf(page, 'Tools'), [/^lookup 3 0 /, /^mail 2 2 (\d{3,} ms|[\d.]+ s) /]);
      await waitForText(page.getByRole('region', { name: 'Errors' }), '2 in 5 calls');
      await waitForTexts(rowsOf(page, 'Processes'), [/anp 2$/, /anp worker 3$/]);

      await visit(page, 'audit?caller=key:alice');
      await waitForTexts(rowsOf(page, 'Audit records'), Array(3).fill('call lookup ok key:alice'));
      await visit(page, 'audit?outcome=tool_error');
      await waitForTexts(rowsOf(page, 'Audit records'), Array(2).fill('task mail tool_error key:bob'));
    });
  });

  test('says that its figures are partial while a live process does not report', async () => {
    const store = newFile();
    const gateway = await start([lookup], { store });
    const older = { host: 'old-host', pid: 7, parts: ['mcp'], startedAt: Date.now() - 60_000, tools: [] };
    await (await stores.open(store)).presence.announce('older', older);
    const page = await open(gateway, 'olga');
    await waitForText(page, 'These figures are partial: they lack the latest calls of 1 of 2 processes.');
    await waitForTexts(rowsOf(page, 'Processes'), [/old-host.*Not reporting/, /worker 0$/]);
  });

  test('a queued task says so while no worker has its tool', async () => {
    const store = newFile();
    const gateway = await start([lookup, mail], { store }, ['anp']);
    await start([lookup], { store }, ['worker']);
    const { task_id } = await callerOf(gateway, 'bob').call('mail');
    const page = await open(gateway, 'olga', `tasks/${task_id}`);
    await waitForText(page, 'No running worker has this tool');
    await start([lookup, mail], { store }, ['worker']);
    await waitForText(page, 'The relay refused.');
    expect(await page.getByText('No running worker').count()).toBe(0);
  });

  describeRedis('whose store goes down', () => {
    test("still shows one process's calls, and says that they are partial", async () => {
      const redis = await stores.stopLater(startRedis());
      const gateway = await start([lookup], { store: redis.url }, ['anp']);
      await callerOf(gateway, 'alice').call('lookup');
      await redis.stop();
      const page = await open(gateway, 'olga');
      await waitForText(page, 'they have only the calls of the process that serves this page');
      await waitForTexts(rowsOf(page, 'Tools'), [/^lookup 1 0 /]);
    });
  });

  test('shows an upstream that only another process cannot reach, and says if no audit is stored', async () => {
    const store = newFile();
    const partner = await start([lookup], {}, ['mcp']);
    const upstreamsAt = (path) => ({ shop: { mcp: partner.url + path, headers: bearer('alice') } });
    await start([], { store, upstreams: upstreamsAt('/nothing') }, ['worker']);
    const gateway = await start([], { store, upstreams: upstreamsAt('/mcp'), audit: { retention: '0s' } });
    const page = await open(gateway, 'olga');
    await waitForTexts(rowsOf(page, 'Upstreams'), [/shop Up 1 Down for 1 of the other processes/]);
    await visit(page, 'audit');
    await waitForText(page, 'No new records are stored');
  });

  test('an audit record opens, tells a denial from a typo, and leads to the reason and the task', async () => {
    const gateway = await start([lookup, mail]);
    const alice = callerOf(gateway, 'alice');
    await alice.call('lokup');
    await callerOf(gateway, 'fiona').call('lookup');
    const { headers } = await callerOf(gateway, 'a-wrong-key').send('lookup');
    const { task_id } = await alice.call('mail');

    const page = await open(gateway, 'olga', 'audit', { viewport: { width: 390, height: 800 } });
    const dialog = page.getByRole('dialog');
    const openRecord = async (outcome, ...texts) => {
      await page.getByLabel('Outcome').selectOption(outcome);
      await waitForTexts(rowsOf(page, 'Audit records'), [`${outcome}$`]);
      await rowsOf(page, 'Audit records').click();
      await waitForTexts(dialog, [texts.join('.*')]);
    };
    const told = 'They were told The credentials are not valid.';
    const where = `Address 127.0.0.1 Via ANP Request id ${headers.get('x-request-id')}`;
    await openRecord('unauthenticated', told, 'Route POST /anp/rpc', where);
    await page.keyboard.press('Escape');
    expect(await rowsOf(page, 'Audit records').locator(':focus').count()).toBe(1);
    await openRecord('unknown_tool', 'It may be a typo', 'Asked for lokup', 'Address 127.0.0.1');
    await button(page, 'Close').click();
    await openRecord('denied', 'The tool exists', 'Caller key:fiona Groups finance');
    await dialog.getByRole('link', { name: 'Why not?' }).click();
    await page.waitForURL(/catalog\/lookup\?as=key%3Afiona/);

    await visit(page, 'audit');
    await openRecord('task', task_id);
    await dialog.getByRole('link', { name: 'Open the task' }).click();
    await page.waitForURL(new RegExp(`tasks/${task_id}`));
  });

  test("the audit's dates and its filter by time are in the browser's zone", async () => {
    const gateway = await start([lookup]);
    await callerOf(gateway, 'alice').call('lookup');
    const [{ time }] = (await http(`${gateway.adminUrl}/api/audit`, { key: 'olga' })).body.records;
    const inTokyo = (ms) => new Date(ms + 9 * 3_600_000).toISOString();

    const page = await open(gateway, 'olga', 'audit', { timezoneId: 'Asia/Tokyo' });
    await waitForText(page, 'Times are in Asia/Tokyo.');
    const shown = [`^${inTokyo(time).slice(0, 19).replace('T', ' ')} call`];
    await waitForTexts(rowsOf(page, 'Audit records'), shown);
    await page.getByLabel('Period').selectOption('custom');
    await page.getByLabel('Until').fill(inTokyo(time).slice(0, 16));
    await waitForText(page, 'No record matches');
    await page.getByLabel('Until').fill(inTokyo(time + 60_000).slice(0, 16));
    await waitForTexts(rowsOf(page, 'Audit records'), shown);
    await page.getByLabel('From').fill(inTokyo(time + 60_000).slice(0, 16));
    await waitForText(page, 'No record matches');
  });
});

test("a typo in an operator's search leaves no audit record, but a search by anyone else does", async () => {
  const { adminUrl } = await start([lookup]);
  for (const path of ['console/catalog?as=key:alic', 'audit?since=yester', 'tasks?state=runn'])
    await http(`${adminUrl}/api/${path}`, { key: 'olga' });
  await http(`${adminUrl}/api/audit?since=yester`, { key: 'alice' });
  expect((await http(`${adminUrl}/api/audit`, { key: 'olga' })).body.records).toMatchObject([
    { outcome: 'forbidden', caller: 'key:alice', route: 'GET /api/audit' },
  ]);
});
