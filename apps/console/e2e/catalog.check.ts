import { definePrompt, defineResource } from 'tercet';
import { startGateway } from 'tercet/testing';
import { z } from 'zod';
import { AUTH, http, settings } from '../../e2e/src/support/gateways.js';
import { tool } from '../../e2e/src/support/tools.js';
import { until } from '../../e2e/src/support/waiting.js';
import {
  button,
  choose,
  codeText,
  describeBrowser,
  rowsOf,
  visit,
  waitForText,
  waitForTexts,
} from './browser.js';

/** The input of each run of a handler. */
const runs = [];
let release;
const record = (input) => (runs.push(input), input);

const note = z.object({
  csv: z.string().optional(),
  scan: z.base64().optional(),
  remark: z.string().optional(),
  due: z.string().nullable().optional(),
  count: z.int().optional(),
  tags: z.array(z.string()).optional(),
});
const modules = [
  tool({ name: 'note', input: note }, record),
  tool({ name: 'pay' }, (input) => (record(input), new Promise((resolve) => (release = resolve)))),
  tool({ name: 'refund', input: z.object({ region: z.string(), cents: z.int() }) }, record),
  tool({ name: 'order_create', title: 'Purchase', description: 'Makes one.' }, record),
  tool({ name: 'ask', resumable: true }, (_input, ctx) =>
    ctx.ask('why', { message: 'Why?', schema: z.object({ reason: z.string() }) }),
  ),
  defineResource(
    { name: 'page', description: 'A page.', uri: 'wiki://{title}' },
    ({ title }) => `On ${title}`,
  ),
  definePrompt(
    { name: 'haiku', description: 'A prompt.', input: z.object({ lines: z.int() }) },
    ({ lines }) => `Write ${lines + 1} lines.`,
  ),
];
const auth = {
  apiKeys: [...AUTH.apiKeys, { id: 'bot', key: 'old', groups: ['staff'] }, { id: 'bot', key: 'new' }],
};
const expose = [
  { tools: ['note', 'pay', 'ask', 'page', 'haiku'], to: ['key:olga'] },
  { tools: ['order_create'], to: ['group:staff'] },
  { tools: ['order_create'], to: ['key:bob'], via: ['rest'], approvers: ['group:finance'] },
  {
    tools: ['refund'],
    to: ['group:support'],
    when: 'input.region == caller.claims.region && input.cents < 100',
  },
];

const verdicts = (page) => page.getByRole('list', { name: 'Verdicts' }).locator('.status');
const field = (page, name) => page.getByLabel(name, { exact: true });
const besides = (page, name, label) =>
  page
    .locator('.field-heading', { has: page.getByText(name, { exact: true }) })
    .getByRole('button', { name: label });
const exchange = (page) => page.getByRole('region', { name: 'Exchange' });

async function pick(page, name, buffer) {
  const [chooser] = await Promise.all([
    page.waitForEvent('filechooser'),
    besides(page, name, 'file').press('Enter'),
  ]);
  await chooser.setFiles({ name: 'upload', mimeType: 'application/octet-stream', buffer });
}

describeBrowser('the catalog', (open) => {
  let gateway;
  beforeAll(async () => (gateway = await startGateway({ modules, config: settings({ auth, expose }) })));
  beforeEach(() => void runs.splice(0));
  afterAll(() => gateway.stop());

  test('shows what a caller gets on each shell, denied tools and both keys of a rotation included', async () => {
    const page = await open(gateway, 'olga', 'catalog');
    const search = page.getByLabel('Search tools');
    await search.fill('create orders');
    await waitForTexts(rowsOf(page, 'Tools'), [/^order_create .* key:bob approval, on every shell/]);
    await search.fill('wiki haiku');
    await waitForTexts(rowsOf(page, 'Tools'), [/^haiku/]);
    await search.fill('purchase');

    for (const [as, outcome] of [
      ['key:bob', /write Held$/],
      ['key:fiona', /Hidden .* is only for group:staff/],
      ['key:bot', /Key 1, .* Allowed Key 2, .* Hidden/],
    ]) {
      await page.getByLabel('View as').fill(as);
      await waitForTexts(rowsOf(page, 'Tools'), [outcome]);
    }
    await page.getByRole('link', { name: 'order_create' }).click();
    await waitForTexts(verdicts(page), [...Array(4).fill('Allowed'), ...Array(4).fill('Hidden')]);

    await visit(page, 'catalog/page');
    await waitForTexts(verdicts(page), ['Allowed', 'Hidden', 'Hidden', 'Hidden']);
    await waitForText(page, 'only MCP has resources');
  });

  test('says why not for any caller and input, runs nothing, and records no mistake as a refusal', async () => {
    const page = await open(gateway, 'olga', 'catalog?as=ke');
    await waitForText(page, 'is not a caller');
    await visit(page, 'catalog/refnd');
    await waitForText(page, 'Did you mean "refund"?');
    await visit(page, 'catalog/refund?as=group:support&claims={');
    await waitForText(page, 'Write the claims as a JSON object');
    await page.getByLabel('With claims').fill('{"region": "eu"}');
    await waitForTexts(verdicts(page), Array(4).fill('Depends'));

    await choose(page, 'JSON');
    const decide = (input) =>
      field(page, 'Input')
        .fill(JSON.stringify(input))
        .then(() => page.getByRole('checkbox').check());
    await decide({ region: 'us', cents: 1 });
    await waitForTexts(verdicts(page), Array(4).fill('Refused'));
    // A call would have this number repaired.
    await decide({ region: 'eu', cents: '20' });
    await waitForTexts(verdicts(page), Array(4).fill('Allowed'));
    await decide({ region: 'eu' });
    await waitForText(page, 'This input is not valid');

    const { records } = (await http(`${gateway.adminUrl}/api/audit`, { key: 'olga' })).body;
    expect([runs, records.filter(({ event }) => event === 'refusal')]).toEqual([[], []]);
  });

  test('the form sends lines, files, empty values and null as they are, and shows the result', async () => {
    const page = await open(gateway, 'olga', 'catalog/note', { viewport: { width: 390, height: 500 } });
    const csv = 'a,b\n1,2\n3,4';
    await field(page, 'csv').focus();
    await page.keyboard.insertText(csv);
    await pick(page, 'scan', Buffer.from([0, 255, 128]));
    await until(async () => (await field(page, 'scan').inputValue()) !== '');
    await besides(page, 'remark', 'Empty').click();
    await besides(page, 'due', 'Null').click();
    await field(page, 'count').fill('007');
    await button(page, 'Add an item').click();
    expect(await page.getByText('9007199254740991').count()).toBe(0);
    await choose(page, 'REST');
    await button(page, 'Call').click();
    await until(() =>
      exchange(page)
        .getByRole('figure')
        .evaluate((shown) => shown.getBoundingClientRect().top < innerHeight - 84),
    );
    expect(runs).toEqual([{ csv, scan: 'AP+A', remark: '', due: null, count: 7, tags: [''] }]);

    await pick(page, 'csv', Buffer.from([255]));
    await waitForText(page, 'upload cannot be read as UTF-8 text');
    await pick(page, 'csv', Buffer.from('\ufeffa\r\nb'));
    await until(async () => (await field(page, 'csv').inputValue()) !== csv);
    await field(page, 'csv').press('Control+Enter');
    expect((await until(() => runs[1])).csv).toBe('\ufeffa\r\nb');
  });

  test('the form shows a value that its schema no longer fits, and is kept with its result across pages', async () => {
    const page = await open(gateway, 'olga', 'catalog/note');
    await field(page, 'csv').fill('kept');
    await field(page, 'remark').fill('text');
    await button(page, 'Call').click();
    await exchange(page).waitFor();
    await page.getByRole('link', { name: 'Tasks' }).click();
    await page.route('**/catalog/note', async (route) => {
      const inputSchema = { properties: { table: { type: 'string' }, remark: { type: 'number' } } };
      await route.fulfill({ json: { ...(await (await route.fetch()).json()), inputSchema } });
    });
    await page.goBack();
    expect(await codeText(page, 'Response body')).toContain('kept');
    await waitForText(page, 'not in the schema');
    expect([await field(page, 'csv').inputValue(), await field(page, 'remark').inputValue()]).toEqual([
      '"kept"',
      '"text"',
    ]);
    await button(page, 'Remove csv').click();
    await button(page, 'Call').click();
    expect(await until(() => runs[1])).toEqual({ remark: 'text' });
  });

  test('a write runs once however often it is sent, until it is asked to run again', async () => {
    const page = await open(gateway, 'olga', 'catalog/note');
    await button(page, 'Call').dblclick({ delay: 80 });
    await exchange(page).waitFor();
    await button(page, 'Call').press('Enter');
    await waitForText(page, 'did not run again');
    expect(runs).toHaveLength(1);
    await button(page, 'Run it again').click();
    await until(() => runs.length === 2);
  });

  test('a write whose connection is cut may be sent again, and gives its result', async () => {
    const page = await open(gateway, 'olga', 'catalog/pay');
    await button(page, 'Call').click();
    await until(() => runs.length > 0);
    await page.evaluate(() => stop());
    await waitForText(page, 'This may have run. Sending it again is safe.');
    release('paid');
    await button(page, 'Call').click();
    await waitForText(exchange(page), 'paid');
    expect(runs).toHaveLength(1);
  });

  test("a question gets a form on each shell, and on the page of one's own task", async () => {
    const page = await open(gateway, 'olga', 'catalog/ask');
    for (const shell of ['MCP', 'A2A', 'ANP', 'REST']) {
      await choose(page, shell);
      await button(page, 'Call').click();
      await field(page, 'reason').waitFor();
    }
    await button(page, 'Answer').click();
    await waitForText(page.getByRole('alert'), 'why.reason');
    await field(page, 'reason').fill('Broken.');
    await button(page, 'Answer').click();
    expect(JSON.parse(await codeText(page, 'Result'))).toEqual({ reason: 'Broken.' });

    await choose(page, 'MCP');
    await button(page, 'Call').click();
    await page.getByRole('link', { name: 'Follow the task' }).click();
    await page
      .getByRole('region', { name: 'Your call asks' })
      .getByRole('button', { name: 'Decline' })
      .click();
    await waitForText(page, 'tool_error');
  });

  test('the form reads resources and gets prompts', async () => {
    const page = await open(gateway, 'olga', 'catalog/page');
    await field(page, 'title').fill('a/b c?');
    await button(page, 'Read').click();
    expect(await codeText(page, 'Response body')).toContain('On a/b c?');
    await visit(page, 'catalog/haiku');
    await field(page, 'lines').fill('2');
    await button(page, 'Get').click();
    expect(await codeText(page, 'Response body')).toContain('Write 3 lines.');
  });

  test('Hebrew reads from right to left, and its neighbours keep their places', async () => {
    const page = await open(gateway, 'olga', 'catalog/note');
    await choose(page, 'JSON');
    await field(page, 'Input').fill('{"tags": ["אב", "גד"]}');
    await choose(page, 'REST');
    await button(page, 'Call').click();
    await choose(page, 'curl');
    const leftToRight = await page.getByRole('figure', { name: 'curl' }).evaluate((shown) => {
      const letters = [];
      for (const walker = document.createTreeWalker(shown, NodeFilter.SHOW_TEXT); walker.nextNode();) {
        for (const { 0: letter, index } of walker.currentNode.data.matchAll(/[א-ת]/g)) {
          const range = new Range();
          range.setStart(walker.currentNode, index);
          range.setEnd(walker.currentNode, index + 1);
          letters.push({ letter, x: range.getBoundingClientRect().x });
        }
      }
      return letters.sort((a, b) => a.x - b.x).map(({ letter }) => letter);
    });
    expect(leftToRight).toEqual(['ב', 'א', 'ד', 'ג']);
  });
});
