import { calling, useShop } from '../../../libs/assistant/e2e/fixtures/shop.js';
import { http } from '../../e2e/src/support/gateways.js';
import { gate } from '../../e2e/src/support/waiting.js';
import { button, describeBrowser, visit, waitForText } from './browser.js';

describeBrowser('the assistant in the console', (open) => {
  const shop = useShop();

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
