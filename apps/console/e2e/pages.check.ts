import { ToolError } from 'tercet';
import { z } from 'zod';
import { describeStores } from '#store/fixtures';
import { callerOf } from '../../e2e/src/support/caller.js';
import { http, useGateways } from '../../e2e/src/support/gateways.js';
import { aborted, tool } from '../../e2e/src/support/tools.js';
import {
  button,
  choose,
  codeText,
  confirm,
  describeBrowser,
  rowsOf,
  waitForText,
  waitForTexts,
  visit,
} from './browser.js';

const start = useGateways();

const fields = (properties) => ({ type: 'object', properties });
const [text, integer] = [{ type: 'string' }, { type: 'integer' }];

const order = tool(
  {
    name: 'order',
    input: fields({
      customer: text,
      size: { type: 'string', enum: ['small', 'large'] },
      gift: { type: 'boolean' },
      items: { type: 'array', items: fields({ sku: text, quantity: integer }) },
      extra: { type: 'object' },
    }),
  },
  (input) => input,
);
const refund = tool({ name: 'refund' }, (input) => input);
const HELD = { tools: ['refund'], to: ['group:staff'], via: ['anp'], approvers: ['group:finance'] };

const agent = (more) => ({
  name: 'Librarian',
  endpoint: 'http://127.0.0.1:9/rpc',
  capabilities: [{ action: 'search', input: { type: 'object' } }],
  ttl: 600,
  ...more,
});
const DIRECTORY = { directory: { registrants: ['group:staff'] }, egress: { allow: ['127.0.0.1:9'] } };
async function register({ url }, body) {
  expect((await http(`${url}/anp/register`, { key: 'alice', body })).status).toBeLessThan(300);
}

describeBrowser('the console', (open) => {
  test('the overview shows which parts and upstreams are up', async () => {
    const partner = await start([order]);
    const upstreams = {
      shop: { mcp: `${partner.url}/mcp`, headers: { authorization: 'Bearer alice' } },
      closed: { mcp: `${partner.url}/nothing` },
    };
    const gateway = await start([order], { upstreams }, ['anp']);
    const page = await open(gateway, 'olga');
    await waitForText(page, 'No worker is running');
    await waitForTexts(page.getByRole('list', { name: 'Shells' }).locator('li'), [
      /MCP Not/,
      /A2A Not/,
      /ANP 1 gateway/,
      /REST Not/,
    ]);
    await waitForTexts(rowsOf(page, 'Upstreams'), [/shop.*Up.*\d/, /closed.*Down/]);
  });

  test('the catalog says who may reach what, and viewing as another caller opens nothing', async () => {
    const page = await open(await start([order, refund], { expose: [HELD] }), 'olga', 'catalog');
    await waitForTexts(rowsOf(page, 'Tools'), [/order.*Nobody/, /refund.*group:staff approval/]);
    await page.getByRole('img', { name: 'On anp', exact: true }).waitFor();

    await page.getByLabel('View as').fill('key:alicia');
    await waitForText(page, 'Did you mean "alice"?');
    await page.getByLabel('View as').fill('key:alice');
    await waitForTexts(rowsOf(page, 'Tools'), [/order.*Hidden no rule/, /refund.*Held on ANP/]);
    await choose(page, 'Reachable');
    await waitForTexts(rowsOf(page, 'Tools'), [/refund/]);
    await page.getByRole('link', { name: 'refund' }).click();
    await waitForTexts(page.getByRole('list', { name: 'Verdicts' }).locator('.status'), [
      'Hidden',
      'Hidden',
      'Held',
      'Hidden',
    ]);

    await choose(page, 'ANP');
    await button(page, 'Call').click();
    expect(await codeText(page, 'Response body')).toContain('unknown_tool');
  });

  test('a verdict that a condition on the input decides is not shown as allowed', async () => {
    const expose = [
      { tools: ['order'], to: ['key:olga'], via: ['mcp'] },
      {
        tools: ['order'],
        to: ['key:olga'],
        via: ['a2a'],
        when: 'input.customer == "Ann"',
        approvers: ['group:finance'],
      },
    ];
    const page = await open(await start([order], { expose }), 'olga', 'catalog/order');
    await waitForTexts(page.getByRole('list', { name: 'Verdicts' }).locator('.status'), [
      'May be held',
      'Depends',
      'Hidden',
      'Hidden',
    ]);
    await waitForText(page, 'group:finance when input.customer == "Ann"');
  });

  test("a form is made from the schema, and what it sends is what each protocol's request carries", async () => {
    const gateway = await start([order], { expose: [{ tools: ['*'], to: ['key:olga'] }] });
    const page = await open(gateway, 'olga', 'catalog/order', {
      permissions: ['clipboard-read', 'clipboard-write'],
    });
    await page.getByLabel('customer').fill('Ann');
    await page.getByLabel('size').selectOption('large');
    await page.getByLabel('gift').selectOption('false');
    for (const sku of ['cup', 'mug']) {
      await button(page, 'Add an item').click();
      await page.getByLabel('sku').last().fill(sku);
    }
    await button(page, 'Remove items[0]').click();
    await page.getByLabel('quantity').fill('2');
    await page.getByLabel('extra').fill('{"a": [1]}');
    const input = {
      customer: 'Ann',
      size: 'large',
      gift: false,
      items: [{ sku: 'mug', quantity: 2 }],
      extra: { a: [1] },
    };

    for (const [shell, path] of [
      ['MCP', '/mcp'],
      ['A2A', '/a2a'],
      ['ANP', '/anp/rpc'],
      ['REST', '/api/tools/order'],
    ]) {
      await choose(page, shell);
      await button(page, 'Call').click();
      await waitForTexts(page.getByRole('region', { name: 'Exchange' }).locator('.status'), ['Result']);
      await choose(page, 'Request');
      expect(await codeText(page, 'Request headers')).toContain(`POST ${gateway.url}${path}\n`);
      expect((await codeText(page, 'Request body')).replace(/\s/g, '')).toContain(JSON.stringify(input));
    }
    await choose(page, 'curl');
    await button(page, 'Copy: curl').click();
    expect(await page.evaluate(() => navigator.clipboard.readText())).toMatch(/^curl .*Bearer \$TERCET_KEY/);
  });

  test('a task that was tried is followed live, and can be canceled', async () => {
    const slow = tool(
      { slow: true, effect: 'read' },
      (_input, ctx) => (ctx.progress(3, 8, 'Sorting'), aborted(ctx)),
    );
    const page = await open(await start([slow], { expose: [{ tools: ['*'], to: ['key:olga'] }] }), 'olga');
    for (const shell of ['MCP', 'A2A', 'ANP']) {
      await visit(page, 'catalog/work');
      await choose(page, shell);
      await button(page, 'Call').click();
      await page.getByRole('link', { name: 'Follow the task' }).click();
      await waitForText(page, '3 of 8 · Sorting');
    }
    await button(page, 'Cancel').click();
    await button(page, 'Cancel the task').click();
    await waitForText(page, 'Canceled');
    await visit(page, 'tasks');
    await choose(page, 'Running');
    await waitForTexts(rowsOf(page, 'Tasks'), [/Running 3 of 8.*A2A/, /Running 3 of 8.*MCP/]);
  });

  describeStores('on a store', (newStore) => {
    test('tasks appear as they come, are filtered, show their attempts, and are retried', async () => {
      let runs = 0;
      const flaky = tool({ slow: true, resumable: true }, async (_input, ctx) => {
        await ctx.step('load', () => 'loaded');
        if (++runs === 1) throw new Error('A hiccup.');
        if (runs === 2) throw new ToolError('The ledger is locked.');
        return 'done';
      });
      const gateway = await start([flaky], { store: newStore(), tasks: { backoff: '5ms' } });
      const page = await open(gateway, 'olga', 'tasks');
      await waitForText(page, 'No tasks yet');
      await callerOf(gateway, 'alice').call('work');
      await waitForTexts(rowsOf(page, 'Tasks'), [/work .* Failed The ledger is locked. key:alice/]);
      await page.getByLabel('Caller').fill('key:bob');
      await waitForText(page, 'No task matches');
      await page.getByLabel('Caller').fill('key:alice');
      await page.getByLabel('Tool').fill('work');
      await page.waitForURL(/(?=.*alice).*tool=work/);
      await waitForText(page.getByRole('radiogroup', { name: 'State' }), 'Failed 1');

      await page.getByRole('link', { name: 'work' }).click();
      const timeline = page.getByRole('region', { name: 'Timeline' }).locator('li');
      await waitForTexts(timeline, [
        'Called',
        'Queued',
        'attempt 1',
        'Step load',
        'Threw an error A hiccup.',
        'Queued',
        'attempt 2',
        'Failed',
      ]);
      await button(page, 'Retry').click();
      await waitForText(page, 'skips the finished steps (load)');
      await page.getByRole('checkbox').check();
      await button(page, 'Retry the task').click();
      await waitForText(page, 'Retry of');
      expect(await codeText(page, 'Result')).toBe('"done"');
    });

    test('the directory lists agents with their leases, by action', async () => {
      const gateway = await start([order], { ...DIRECTORY, store: newStore() });
      const page = await open(gateway, 'olga', 'directory');
      await page.clock.setFixedTime(Date.now() + 3_600_000);
      await waitForText(page, 'No agents yet');
      const capabilities = ['a', 'b', 'c', 'd', 'file'].map((action) => ({ action }));
      await register(gateway, agent({ agentId: 'a' }));
      await register(gateway, agent({ agentId: 'b', name: 'Clerk', capabilities }));
      await waitForTexts(rowsOf(page, 'Agents'), [/Librarian.*search key:alice .*left of 10 min/, /Clerk/]);
      await page.getByLabel('Action').fill('file');
      await waitForTexts(rowsOf(page, 'Agents'), [/Clerk/]);
      await page.getByRole('link', { name: 'Clerk' }).click();
      await waitForTexts(
        rowsOf(page, 'Actions'),
        capabilities.map(({ action }) => action),
      );
    });
  });

  test('an approver reads the exact input, and decides by keyboard', async () => {
    const gateway = await start([refund], { expose: [HELD] });
    const alice = callerOf(gateway, 'alice');
    const input = { payee: 'ann\u202e\u200b', padding: 'x'.repeat(30_000), cents: 900 };
    const first = await alice.call('refund', input);
    const page = await open(gateway, 'fiona');
    await button(page, 'Approve').waitFor();
    const focused = () => page.evaluate(() => document.activeElement.textContent);
    for (let presses = 0; presses < 10 && (await focused()) !== 'Approve'; presses++)
      await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');

    const shown = await codeText(page.getByRole('dialog'), 'Input');
    expect(JSON.parse(shown)).toEqual(input);
    expect(shown).toContain(String.raw`ann\u202e\u200b`);
    await confirm(page, 'Approve the call');
    expect((await alice.final(first.task_id)).result).toEqual(input);
    await waitForText(page, 'Nothing waits for you');

    // The link in a notification shows that call alone.
    const [second] = [await alice.call('refund'), await alice.call('refund')];
    await visit(page, `approvals/${first.task_id}`);
    await waitForText(page, 'This call does not wait for you');
    await visit(page, `approvals/${second.task_id}`);
    await button(page, 'Reject').press('Enter');
    await page.getByLabel('Reason').fill('Too much.');
    await page.getByRole('button', { name: 'Reject the call', disabled: false }).waitFor();
    await page.keyboard.press('Enter');
    expect((await alice.final(second.task_id)).error.message).toContain('Too much.');
  });

  test('a long number keeps its digits in a form, and for an approver', async () => {
    const ID = '1234567890123456789';
    const pay = tool({ name: 'pay', input: z.object({ id: z.bigint(), near: z.int() }) }, (input) => input);
    const expose = [{ tools: ['pay'], to: ['group:staff', 'key:olga'], approvers: ['group:finance'] }];
    const gateway = await start([pay], { expose });
    const form = await open(gateway, 'olga', 'catalog/pay');
    await form.getByLabel('id', { exact: true }).fill(ID);
    await form.getByLabel('near').fill(ID);
    await button(form, 'Call').click();
    expect(await codeText(form, 'Response body')).toContain('near: this number would be rounded');

    await http(`${gateway.url}/api/tools/pay`, { key: 'alice', body: `{"id":${ID},"near":1}` });
    expect(await codeText(await open(gateway, 'fiona', 'approvals'), 'Input')).toContain(`"id": ${ID}`);
  });

  test('markup from tools, callers and agents stays text on every page, and fits a phone', async () => {
    const hostile = `<img id="planted" src=x onerror=alert(1)></pre><a href="javascript:1">${'W'.repeat(150)}`;
    const odd = tool(
      {
        slow: true,
        resumable: true,
        description: hostile,
        input: fields({ [hostile]: { enum: [hostile], description: hostile } }),
      },
      async (_input, ctx) => {
        await ctx.step(hostile.slice(0, 60), () => hostile);
        throw new ToolError(hostile);
      },
    );
    const expose = [
      { tools: ['work'], to: ['group:staff'] },
      { ...HELD, approvers: ['key:olga'] },
    ];
    const gateway = await start([odd, refund], { expose, ...DIRECTORY });
    const alice = callerOf(gateway, 'alice');
    const { task_id } = await alice.call('work', { [hostile]: hostile });
    await Promise.all([alice.final(task_id), alice.call('refund', { hostile }), alice.call(hostile)]);
    await register(gateway, agent({ agentId: 'a', name: hostile, description: hostile }));

    const page = await open(gateway, 'olga', '', { viewport: { width: 360, height: 740 } });
    for (const route of [
      'catalog',
      'catalog/work',
      'tasks',
      `tasks/${task_id}`,
      'approvals',
      'directory',
      'audit',
    ]) {
      await visit(page, 'overview');
      await waitForText(page, 'Topology');
      await visit(page, route);
      await page.getByText('<img id=').first().waitFor({ state: 'attached' });
      const found = await page.evaluate(() => ({
        planted: document.querySelectorAll('#planted, [href^=javascript]').length,
        width: document.documentElement.scrollWidth,
      }));
      expect({ route, ...found }).toEqual({ route, planted: 0, width: 360 });
    }
  });

  test('a page says that it is loading, that it is stale, and why it cannot be shown', async () => {
    const gateway = await start([order]);
    await callerOf(gateway, 'alice').call('order');
    const page = await open(gateway, 'olga');
    await page.route('**/api/tasks', () => undefined);
    await visit(page, 'tasks');
    await page.getByRole('progressbar', { name: 'Loading' }).waitFor();
    await visit(page, 'tasks/no-such-task');
    await waitForText(page.getByRole('alert'), 'There is no task');

    await visit(page, 'audit');
    await waitForTexts(rowsOf(page, 'Audit records'), [
      /refusal .* unknown_task key:olga/,
      /call order ok key:alice ANP/,
    ]);
    await gateway.stop();
    await waitForText(page, 'no longer live');
    expect(await rowsOf(page, 'Audit records').count()).toBe(2);
  });

  test('the theme follows the system until it is switched, and the switch is remembered', async () => {
    const page = await open(await start([order]), 'olga', '', { colorScheme: 'dark' });
    const isDark = () =>
      page.evaluate(() => parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128);
    expect(await isDark()).toBe(true);
    await button(page, 'Switch between light and dark').click();
    await page.reload();
    await waitForText(page, 'Topology');
    expect(await isDark()).toBe(false);
  });
});
