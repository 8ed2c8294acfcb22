import { Readable } from 'node:stream';
import { Content, ToolError } from 'tercet';
import { startGateway } from 'tercet/testing';
import { callerOf } from '../../e2e/src/support/caller.js';
import { http, settings } from '../../e2e/src/support/gateways.js';
import { aborted, tool } from '../../e2e/src/support/tools.js';
import { until } from '../../e2e/src/support/waiting.js';
import {
  button,
  choose,
  codeText,
  confirm,
  describeBrowser,
  rowsOf,
  visit,
  waitForText,
  waitForTexts,
} from './browser.js';

const SLOW = { slow: true };
const DURABLE = { slow: true, resumable: true };
const PHONE = { viewport: { width: 390, height: 800 }, hasTouch: true };

/** Throws the first time that it is given each `id`. */
function failingOnce(error) {
  const seen = new Set();
  return ({ id }) => (seen.has(id) ? 'done' : (seen.add(id), Promise.reject(error)));
}

const ship = failingOnce(new ToolError('No van.'));
const TOOLS = [
  tool({ name: 'mail', ...SLOW }, failingOnce(new Error('SMTP relay refused'))),
  tool({ name: 'look', ...SLOW, effect: 'read', attempts: 1, timeout: '10ms' }, (_input, ctx) =>
    aborted(ctx),
  ),
  tool({ name: 'order', ...DURABLE }, async (input, ctx) => {
    await ctx.step('charge', () => 'charged');
    return ctx.step('ship', () => ship(input));
  }),
  tool({ name: 'trip', ...DURABLE, uses: ['refund'] }, async (_input, ctx) => {
    await ctx.step('hold', () => 'room 7', { undo: () => undefined });
    await ctx.call('refund', { cents: 900 });
  }),
  tool({ name: 'route', ...DURABLE, uses: 'caller' }, async (_input, ctx) => {
    await ctx.call('refund', { cents: 1 });
    await ctx.call('missing', {});
  }),
  tool({ name: 'refund', description: 'Pays money back.' }, (input) => input),
  tool({ name: 'export', ...SLOW }, () =>
    Content.file(Readable.from(['a,b\n']), { name: 'rows.csv', mediaType: 'text/csv' }),
  ),
  tool({ name: 'nap', ...DURABLE }, (_input, ctx) => ctx.sleep('1h')),
  tool({ name: 'import', ...DURABLE, effect: 'read' }, async (_input, ctx) => {
    await Promise.all(Array.from({ length: 10_000 }, (_, row) => ctx.step(`row ${row}`, () => row)));
    await ctx.waitFor('never');
  }),
];
const expose = [
  { tools: ['*'], to: ['group:staff'] },
  { tools: ['refund'], to: ['group:staff'], when: 'input.cents > 500', approvers: ['group:finance'] },
];

describeBrowser('tasks and approvals in the console', (open) => {
  let gateway, alice;
  beforeAll(async () => {
    gateway = await startGateway({
      modules: TOOLS,
      config: settings({ expose, limits: { taskEvents: 20_000 } }),
    });
    alice = callerOf(gateway, 'alice');
  });
  afterAll(() => gateway.stop());

  const submit = async (name, input) => (await alice.call(name, input)).task_id;
  const ended = async (name, input) => (await alice.final(await submit(name, input))).task_id;
  const card = (page, name) => page.getByRole('region', { name });
  const timeline = (page) => card(page, 'Timeline').locator('li');

  test('the real error is shown, and the dialog asks for force where the server needs it', async () => {
    const page = await open(gateway, 'olga', `tasks/${await ended('mail', { id: 1 })}`);
    await waitForText(page.getByRole('alert'), 'SMTP relay refused');
    await page.getByRole('alert').getByText('Stack').click();
    expect(await codeText(page, 'Stack')).toContain('tasks.check.ts');
    await button(page, 'Retry').click();
    await waitForText(page.getByRole('dialog'), 'may have taken effect');
    await page.getByRole('checkbox').check();
    await button(page, 'Retry the task').click();
    expect(await codeText(page, 'Result')).toBe('"done"');

    await visit(page, `tasks/${await ended('look')}`);
    await waitForText(timeline(page), 'Timed out');
    await button(page, 'Retry').click();
    await page.getByRole('dialog').waitFor();
    expect(await page.getByRole('checkbox').count()).toBe(0);
    await button(page, 'Retry the task').click();
    await waitForText(page, 'Retry of');

    const order = await ended('order', { id: 1 });
    await visit(page, `tasks/${order}`);
    await waitForText(page, 'No van.');
    await button(page, 'Retry').click();
    await waitForText(page.getByRole('dialog'), 'skips the finished steps (charge)');
    await page.getByRole('checkbox').check();
    await button(page, 'Retry the task').click();
    await waitForTexts(timeline(page), [
      'Retried by key:olga',
      'charge inherited',
      'Queued',
      'attempt 1',
      /ship \+/,
      'Completed',
    ]);
    await page.getByRole('link', { name: order.slice(0, 8) }).click();
    await waitForText(page, 'Retries');
  });

  test('a call of another tool reads as one, and says why it was refused', async () => {
    const page = await open(gateway, 'olga', `tasks/${await ended('route')}`);
    await waitForTexts(timeline(page).filter({ hasText: 'Call of' }), [
      /^Call of refund \+/,
      /^Call of missing There is no tool/,
    ]);
    await button(page, 'Retry').click();
    await waitForText(page.getByRole('dialog'), 'skips the finished steps (the call of refund');
  });

  test('a task is found by the start of its id, and the way back keeps the filters', async () => {
    const [id] = [await ended('export'), await ended('export')];
    const page = await open(gateway, 'olga', 'tasks?tool=export', PHONE);
    await waitForText(page.getByRole('radiogroup', { name: 'State' }), 'All 2');
    await page.getByLabel('Task id').fill(id.slice(0, 3));
    await waitForText(page, 'at least its first 8 characters');
    await page.getByLabel('Task id').fill(id.slice(0, 8).toUpperCase());
    await waitForTexts(rowsOf(page, 'Tasks'), [`export ${id.slice(0, 8)} key:alice Completed`]);
    const filtered = page.url();

    await page.getByRole('link', { name: 'export' }).click();
    const link = await card(page, 'Files').getByRole('link', { name: 'rows.csv' }).getAttribute('href');
    expect((await http(link)).text).toBe('a,b\n');
    await page.getByRole('main').getByRole('link', { name: 'Tasks' }).click();
    await page.waitForURL(filtered);
  });

  test('a task says which child and approvers it waits for, who canceled it, and what was undone', async () => {
    const id = await submit('trip');
    const page = await open(gateway, 'olga', `tasks/${id}`);
    await waitForText(card(page, 'Called tasks'), 'Waiting for approval by group:finance');
    await waitForTexts(card(page, 'Undo steps').locator('li'), ['hold If the task fails']);
    await card(page, 'Called tasks').getByRole('link').click();
    await page.getByRole('link', { name: id.slice(0, 8) }).click();

    await waitForText(page, 'Called tasks');
    await button(page, 'Cancel').click();
    await button(page, 'Cancel the task').click();
    await waitForText(timeline(page), 'Canceled by key:olga');
    await waitForTexts(card(page, 'Undo steps').locator('li'), ['hold Undone']);
    await waitForTexts(card(page, 'Called tasks').locator('li'), [/refund .* Canceled/]);
  });

  test('a timeline of 10,000 events shows its end, and loads only what is new', async () => {
    const id = await submit('import');
    const page = await open(gateway, 'olga', `tasks/${id}`);
    await waitForText(timeline(page), 'Waiting for the signal');
    const poll = await page.waitForResponse(/after=10\d{3}$/);
    expect((await poll.json()).log.length).toBeLessThan(10);
    await alice.call('task_cancel', { task_id: id });
    await waitForText(timeline(page).last(), 'Canceled by key:alice');
    await button(page, 'Show earlier').click();
    await waitForText(page, /The last 1,100 of 10,0\d\d/);
  });

  test('canceling all that match acts on no more than the dialog counted', async () => {
    const asleep = async () => {
      const id = await submit('nap');
      await until(async () => (await alice.task(id)).waiting);
      return id;
    };
    const counted = [await asleep(), await asleep()];
    const page = await open(gateway, 'olga', 'tasks?tool=nap');
    await button(page, 'Cancel 2 unfinished').press('Enter');
    const late = await asleep();
    await confirm(page, 'Cancel 2 tasks');
    await waitForTexts(page.getByRole('list', { name: 'Outcome' }).locator('li'), ['Canceled: 2']);
    await page.keyboard.press('Enter');
    await page.getByRole('dialog').waitFor({ state: 'hidden' });
    const states = await Promise.all([...counted, late].map(async (id) => (await alice.task(id)).state));
    expect(states).toEqual(['canceled', 'canceled', 'running']);
  });

  test('retrying all that match says what it left, and why', async () => {
    const bob = callerOf(gateway, 'bob');
    for (const name of ['mail', 'look']) await bob.final((await bob.call(name, { id: 2 })).task_id);
    const page = await open(gateway, 'olga', 'tasks?caller=key:bob');
    await choose(page, 'Failed');
    await button(page, 'Retry 2 failed').click();
    await button(page, 'Retry 2 tasks').click();
    await waitForTexts(page.getByRole('list', { name: 'Outcome' }).locator('li'), [
      'Retried: 1',
      'could repeat an effect: 1',
    ]);
  });

  test("a notification's link opens its call on a phone, where a double tap does not approve it", async () => {
    const id = await submit('refund', { cents: 900 });
    const page = await open(gateway, 'fiona', `approvals/${id}`, PHONE);
    await waitForText(page, 'Pays money back.');
    await waitForText(page, 'Held for group:finance, because input.cents > 500');

    const decisions = [];
    page.on('request', (request) => request.method() === 'POST' && decisions.push(request.url()));
    await page.clock.install();
    await page.clock.pauseAt(Date.now() + 3_600_000);
    await button(page, 'Approve').tap();
    for (let taps = 0; taps < 5; taps++) {
      await page.clock.runFor(180);
      await button(page, 'Approve the call').tap({ force: true });
    }
    await page.clock.resume();
    await button(page, 'Approve the call').tap({ trial: true });
    expect(decisions).toEqual([]);

    await button(page, 'Approve the call').tap();
    const notice = page.getByText(`You approved the call ${id.slice(0, 8)} to refund.`);
    await notice.waitFor();
    await waitForText(page, 'there is nothing for you to decide');
    await page.clock.fastForward(10_000);
    await notice.waitFor({ state: 'detached' });
  });

  test('a decision whose answer is lost says so, and its emptied page gives way to the first', async () => {
    for (let held = 0; held < 21; held++) await submit('refund', { cents: 901 });
    const page = await open(gateway, 'fiona', 'approvals');
    await page.getByRole('link', { name: 'Next page' }).click();
    await page.getByRole('link', { name: 'First page' }).waitFor();
    await page.route('**/approvals/*', (route) => route.fetch().then(() => route.abort()));
    await button(page, 'Approve').click();
    await button(page, 'Approve the call').click();
    await waitForText(page.getByRole('alert'), 'This may have run. Sending it again is safe.');
    await button(page, 'Go back').click();
    await waitForTexts(page.getByRole('heading', { level: 2 }), Array(20).fill('refund'));
  });

  test('a page on which the server stopped looking does not say that nothing waits', async () => {
    const page = await open(gateway, 'olga');
    await page.route('**/approvals?*', (route) => {
      const isFirst = !route.request().url().includes('cursor');
      return route.fulfill({ json: { approvals: [], next_cursor: isFirst ? 'more' : undefined } });
    });
    await visit(page, 'approvals');
    await waitForTexts(page.getByRole('heading', { level: 2 }), ['None found so far']);
    await page.getByRole('link', { name: 'Next page' }).click();
    await waitForTexts(page.getByRole('heading', { level: 2 }), ['No more']);
  });

  test("a page whose server stops answering says so, and times go by the server's clock", async () => {
    const page = await open(gateway, 'olga');
    await page.clock.install({ time: Date.now() + 5 * 86_400_000 });
    await visit(page, `tasks/${await submit('nap')}`);
    await waitForText(page.locator('time'), /^(now|\d+ s ago)$/);

    await page.route('**/api/tasks/*', () => undefined);
    await page.waitForRequest('**/api/tasks/*');
    await page.clock.runFor(5000);
    await waitForText(page, 'What you see is no longer live');
    await page.clock.runFor(6000);
    await waitForText(page, 'did not answer within 10 s');
  });
});
