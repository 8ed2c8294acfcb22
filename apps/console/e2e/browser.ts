// The tests that use a browser are too slow for `npm test`, so they run as `npm run check:console`.
import { afterAll, afterEach, beforeAll, expect } from '@jest/globals';
import { describeWith, onPath } from '../../../tools/programs.mjs';
import { until } from '../../e2e/src/support/waiting.js';

const BROWSERS = ['chromium', 'chromium-browser', 'google-chrome'];
const OFFLINE = ['--disable-quic', '--disable-background-networking', '--disable-component-update'];

/** The block gets a function that opens a gateway's console, and signs in if it is given a key. */
export const describeBrowser = (title, block) => describeWith(...BROWSERS)(title, () => block(useBrowser()));

/** Fails any test in which the console throws, breaks its content security policy or asks another origin. */
function useBrowser() {
  let browser;
  const errors = [];
  beforeAll(async () => {
    const { chromium } = await import('playwright-core');
    browser = await chromium.launch({
      executablePath: onPath(...BROWSERS),
      args: ['--disable-gpu', ...OFFLINE],
    });
  });
  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    expect(errors.splice(0)).toEqual([]);
  });
  afterAll(() => browser?.close());

  return async ({ adminUrl }, key, route = '', options = {}) => {
    const page = await browser.newPage({ reducedMotion: 'reduce', ...options });
    page.setDefaultTimeout(40_000);
    const record = (error) => page.url().startsWith(adminUrl) && errors.push(error);
    page.on('pageerror', (error) => record(error.message));
    page.on('console', (line) => /Content Security Policy|Trusted/.test(line.text()) && record(line.text()));
    // The issuer's own pages ask the web for a font.
    await page.route(
      ({ hostname }) => hostname !== '127.0.0.1',
      (route) => (record(route.request().url()), route.abort()),
    );
    await page.goto(`${adminUrl}/#/${route}`);
    if (key) await signIn(page, key);
    return page;
  };
}

export async function signIn(page, key) {
  await page.getByLabel('API key').fill(key);
  await page.keyboard.press('Enter');
  await button(page, 'Sign out').waitFor();
}

export const button = (page, name) => page.getByRole('button', { name, exact: true });

export const choose = (page, name) => page.getByRole('radio', { name }).click();

export const waitForText = (within, text) => within.getByText(text).first().waitFor();

export const visit = (page, route) => page.evaluate((hash) => void (location.hash = hash), `#/${route}`);

export const codeText = (page, name) => page.getByRole('figure', { name }).locator('pre').textContent();

/** Waits until a locator's elements have these texts, one for each. */
export const waitForTexts = (locator, texts) =>
  until(async () => {
    const found = (await locator.allInnerTexts()).map((text) => text.replace(/\s+/g, ' ').trim());
    expect(found).toEqual(texts.map((text) => expect.stringMatching(text)));
    return true;
  });

export const rowsOf = (page, name) => page.getByRole('table', { name }).locator('tbody tr');

/** Presses the button that confirms a dialog, once the dialog accepts it. */
export const confirm = (page, name) =>
  page.getByRole('button', { name, exact: true, disabled: false }).press('Enter');

/** Goes through the pages of the real issuer, from the console's button on. */
export async function signInAtIssuer(page, login) {
  await button(page, 'Continue with corp').click();
  await page.locator('[name=login]').fill(login);
  await page.locator('[name=password]').fill('any');
  await button(page, 'Sign-in').click();
  await button(page, 'Continue').click();
}
