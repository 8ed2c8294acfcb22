import { text } from 'node:stream/consumers';
import { Readable } from 'node:stream';
import { Content } from 'tercet';
import { calling, useShop } from '../../../libs/assistant/e2e/fixtures/shop.js';
import { http } from '../../e2e/src/support/gateways.js';
import { tool } from '../../e2e/src/support/tools.js';
import { gate } from '../../e2e/src/support/waiting.js';
import { button, describeBrowser, visit, waitForText, waitForTexts } from './browser.js';

describeBrowser('the assistant in the console', (open) => {
  const dump = tool({ name: 'dump', effect: 'read' }, () =>
    Content.file(Readable.from(['1,2,3']), { name: 'all.csv', mediaType: 'text/csv' }),
  );
  const shop = useShop({ modules: [dump], rules: [{ tools: ['dump'], to: ['group:staff'] }] });

  test('talks to a caller who is no operator: it streams, calls their tools, asks and remembers', async () => {
    const page = await open(shop.gateway, 'alice', 'assistant');
    const log = page.getByRole('log');
    const say = (text) =>
      page
        .getByLabel('Message')
        .fill(text)
        .then(() => page.keyboard.press('Enter'));

    const rest = gate();
    shop.script = async function* () {
      yield 'Hello, ';
      await rest.pass();
      yield '<b>Alice</b>.';
    };
    await say('Hi');
    await waitForText(log, 'Hello,');
    rest.open();
    await waitForText(log, 'Hello, <b>Alice</b>.');

    shop.script = calling(['ask_user', { question: 'Which order?' }], ['order_status', { orderId: 'A-17' }]);
    await say('Where is it?');
    await log.getByLabel('answer').fill('A-17');
    await button(page, 'Answer').press('Enter');
    await waitForText(log, 'shipped');
    expect(shop.ran).toEqual([['order_status', { orderId: 'A-17' }, 'key:alice']]);
    expect(shop.heard()[0]).toEqual({ role: 'user', content: 'Hi' });

    await visit(page, 'approvals');
    await page.goBack();
    await waitForText(log, 'shipped');
  });

  test("an answer's files can be downloaded, and a stored one's link is renewed", async () => {
    shop.script = calling(['export', {}], ['dump', {}]);
    const page = await open(shop.gateway, 'alice', 'assistant');
    await page.clock.install();
    await page.getByLabel('Message').fill('Export it all.');
    await page.keyboard.press('Enter');
    const files = page.getByRole('list', { name: 'Files' });
    await waitForTexts(files.locator('li'), ['orders.csv text/csv 3 B', 'all.csv text/csv 5 B']);

    const [download] = await Promise.all([
      page.waitForEvent('download'),
      files.getByRole('link', { name: 'orders.csv' }).press('Enter'),
    ]);
    expect([download.suggestedFilename(), await text(await download.createReadStream())]).toEqual([
      'orders.csv',
      'a,b',
    ]);
    expect((await http(await files.getByRole('link', { name: 'all.csv' }).getAttribute('href'))).text).toBe(
      '1,2,3',
    );
    await Promise.all([page.waitForResponse('**/own-tasks/*'), page.clock.fastForward(60_000)]);
  });

  test('keeps to the rules of the shell on which the caller has it', async () => {
    shop.script = calling(['refund', { orderId: 'A-17', cents: 1 }]);
    const page = await open(shop.gateway, 'olga', 'assistant');
    await page.getByLabel('Message').fill('Refund it.');
    await button(page, 'Send').dblclick();
    await waitForText(page.getByRole('log'), 'There is no tool');
    const { tasks } = (await http(`${shop.gateway.adminUrl}/api/tasks?caller=key:olga`, { key: 'olga' }))
      .body;
    expect([shop.ran, tasks]).toMatchObject([[], [{ tool: 'assistant', shell: 'rest' }]]);
  });
});
