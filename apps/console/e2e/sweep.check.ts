import { join } from 'node:path';
import axe from 'axe-core';
import { until } from '../../e2e/src/support/waiting.js';
import { describeBrowser, signIn, visit } from './browser.js';
import { useBusyGateway } from './fixtures/busy-gateway.js';

const start = useBusyGateway();

const WIDTHS = [390, 768, 1280];
const THEMES = ['light', 'dark'];
/** A folder in which to keep a picture of every view, at each width and in each theme. */
const { SCREENSHOTS } = process.env;

/** A control that is pressed by keyboard. */
const press = (name) => (page) => page.getByRole('button', { name }).first().press('Enter');

/** Each view's route, a text that shows its data, and what is done first. A new page must join this list. */
const viewsOf = ({ tasks }) => ({
  overview: ['overview', 'Topology'],
  catalog: ['catalog', 'Creates an order.'],
  'catalog-as': ['catalog?as=key:intern', 'Creates an order.'],
  upstreams: ['catalog?tab=upstreams', '503'],
  tool: ['catalog/order_create', 'Result', press('Add an item'), press(/^Remove/), press(/^Call$/)],
  question: ['catalog/confirm', 'Are you sure?', press(/^Call$/)],
  'why-not': ['catalog/refund?as=key:intern', 'Hidden'],
  tasks: ['tasks', 'The ledger is locked'],
  'tasks-bulk': ['tasks?state=failed', 'Go back', press(/^Retry/)],
  'task-completed': [`tasks/${tasks.completed}`, 'invoices.csv'],
  'task-undone': [`tasks/${tasks.undone}`, 'The ledger is locked'],
  'task-threw': [`tasks/${tasks.threw}`, 'SMTP relay refused'],
  'task-retry': [`tasks/${tasks.threw}`, 'Retry this task?', press(/^Retry$/)],
  'task-held': [`tasks/${tasks.held}`, 'Awaiting approval'],
  'task-asking': [`tasks/${tasks.asking}`, 'Are you sure?'],
  approvals: ['approvals', 'A-17'],
  approval: [`approvals/${tasks.held}`, 'Approve the call', press(/^Approve$/)],
  directory: ['directory', 'Librarian'],
  agent: ['directory?agent=librarian', 'reserve'],
  audit: ['audit?until=2999-01-01&tenant=acme-corporation', 'order_craete'],
  'audit-record': ['audit?outcome=denied', 'Why not?', press(/^\d{4}-/)],
  assistant: [
    'assistant',
    'Your order has shipped.',
    (page) => page.getByLabel('Message').fill('Hi'),
    press('Send'),
  ],
  accounts: ['accounts', 'Connected'],
});

/** In the page: what is cut off at the side, or spills into its neighbour. */
function findOverflow() {
  const spills = (element) =>
    element.scrollWidth > element.clientWidth + 1 && getComputedStyle(element).textOverflow !== 'ellipsis';
  return [...document.querySelectorAll('html, .card, th, td, button')]
    .filter(spills)
    .map((element) => `overflow: ${element.outerHTML.slice(0, 120)}`);
}

async function findSeriousFaults(onlyContrast) {
  const options = { resultTypes: ['violations'], ...(onlyContrast && { runOnly: ['color-contrast'] }) };
  return (await window.axe.run(options)).violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 120)}`));
}

/** In the page: starts to note which of the things that a pointer can use get the focus, and show it. */
function watchFocus() {
  const scope = document.querySelector('dialog[open]') ?? document.querySelector('main');
  const CONTROLS = 'a, button, input, select, textarea, summary, label, [tabindex]:not(main)';
  const visible = [...scope.querySelectorAll('*')].filter((element) => element.checkVisibility());
  const isClickable = (element) =>
    getComputedStyle(element).cursor === 'pointer' && !element.closest(CONTROLS);
  // Arrow keys move within a group of radio buttons.
  const isControl = (element) =>
    element.matches(`:is(${CONTROLS}):not(label, :disabled, [type=radio]:not(:checked))`);
  window.unreached = new Set(visible.filter((element) => isControl(element) || isClickable(element)));
  const hasOutline = (element) => element && getComputedStyle(element).outlineStyle !== 'none';
  onkeyup = ({ target }) => {
    if ([target, target.closest('tr')].some(hasOutline)) window.unreached.delete(target);
  };
  // A date has a stop for each of its parts.
  return window.unreached.size + 2 + 7 * scope.querySelectorAll('[type=datetime-local]').length;
}

async function findUnreached(page) {
  const stops = await page.evaluate(watchFocus);
  const left = () =>
    page.evaluate(() =>
      [...window.unreached]
        .filter(({ isConnected }) => isConnected)
        .map(({ outerHTML }) => `keyboard: ${outerHTML.slice(0, 120)}`),
    );
  // The focus may start anywhere, so the second round passes the links to the pages too.
  for (const presses of [stops, stops + 15]) {
    if ((await left()).length === 0) break;
    for (let count = 0; count < presses; count++) await page.keyboard.press('Tab');
  }
  return left();
}

describeBrowser('every page', (open) => {
  test('is held to checks that find a planted fault of each kind', async () => {
    const page = await open({ adminUrl: 'about:blank#' });
    await page.setContent(`<html lang="en"><title>Faults</title><main>
      <div class="card" style="width: 20px; overflow: clip">Unbreakable</div>
      <p style="color: #eee; cursor: pointer">Pale</p><a href="#" style="outline: none">Unmarked</a></main>`);
    await page.evaluate(axe.source);
    expect([
      ...(await page.evaluate(findOverflow)),
      ...(await page.evaluate(findSeriousFaults, true)),
      ...(await findUnreached(page)),
    ]).toEqual(
      [/^overflow.*Unbreakable/, /^color-contrast.*Pale/, /^keyboard.*Pale/, /^keyboard.*Unmarked/].map(
        (fault) => expect.stringMatching(fault),
      ),
    );
  });

  test('fits every width, is usable by keyboard, and has no serious fault in either theme', async () => {
    const gateway = await start();
    const page = await open(gateway);
    await page.evaluate(axe.source);
    const faults = new Map();

    async function inspect(view) {
      const note = (where, found) => found.forEach((fault) => faults.set(`${view}: ${fault}`, where));
      for (const width of WIDTHS) {
        await page.setViewportSize({ width, height: 900 });
        note(width, await page.evaluate(findOverflow));
        for (const colorScheme of THEMES) {
          await page.emulateMedia({ colorScheme });
          note(`${width} ${colorScheme}`, await page.evaluate(findSeriousFaults, colorScheme === 'dark'));
          if (SCREENSHOTS)
            await page.screenshot({
              path: join(SCREENSHOTS, `${view}-${width}-${colorScheme}.png`),
              fullPage: true,
            });
        }
      }
      note('', await findUnreached(page));
    }

    await page.getByLabel('API key').waitFor();
    await inspect('sign-in');
    await signIn(page, 'olga');
    const views = viewsOf(gateway);
    for (const link of await page
      .getByRole('navigation', { name: 'Pages' })
      .getByRole('link')
      .allInnerTexts())
      expect(Object.keys(views)).toContain(link.toLowerCase());

    for (const [view, [route, text, ...steps]] of Object.entries(views)) {
      await visit(page, view === 'accounts' ? 'audit' : 'accounts');
      await page
        .getByRole('heading', { name: view === 'accounts' ? 'Audit' : 'Accounts', level: 1 })
        .waitFor();
      await visit(page, route);
      for (const step of steps) await step(page);
      await page.locator('main').getByText(text).filter({ visible: true }).first().waitFor();
      await until(async () => (await page.locator('.skeleton, [aria-disabled=true]').count()) === 0);
      await inspect(view);
    }
    expect(Object.fromEntries(faults)).toEqual({});
  }, 600_000);
});
