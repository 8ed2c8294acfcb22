import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { freePort } from '#store/fixtures';
import { useCleanup } from '../../e2e/src/support/cleanup.js';
import { openProvider } from '../../e2e/src/support/oauth-flow.js';
import { AUTH, http, useGateways } from '../../e2e/src/support/gateways.js';
import { openRecipe } from '../../e2e/src/support/recipes.js';
import { tool } from '../../e2e/src/support/tools.js';
import {
  button,
  codeText,
  describeBrowser,
  waitForText,
  waitForTexts,
  signIn,
  signInAtIssuer,
  visit,
} from './browser.js';

const start = useGateways();
const running = useCleanup();
const whoami = tool({ name: 'whoami', effect: 'read' }, (_input, ctx) => ctx.caller.id);

/** A gateway whose console is a client of a real issuer. Its staff are operators. */
async function withIssuer(method = 'none') {
  const provider = await running(openProvider());
  const listen = await freePort();
  const { body: client } = await http(`${provider.url}/reg`, {
    body: { redirect_uris: [`http://127.0.0.1:${listen}/`], token_endpoint_auth_method: method },
  });
  const console = { clientId: client.client_id, clientSecret: client.client_secret, scope: 'openid orders' };
  const auth = { ...AUTH, jwt: [{ id: 'corp', issuer: provider.url, console }] };
  return {
    provider,
    gateway: await start([whoami], { auth, admin: { listen, operators: ['group:staff'] } }),
  };
}

/**
 * A gateway with a recipe of the manual, whose issuer signs everyone in at once.
 * @param answer Gives the token endpoint's answer, from the authorization request and a way to sign claims.
 */
async function withRecipe(heading, operators, answer, amend = (settings) => settings) {
  const issuer = await running(openRecipe(heading));
  let asked;
  const server = createServer(async (request, response) => {
    if (request.method === 'POST') {
      const form = Object.fromEntries(new URLSearchParams(await text(request)));
      return response.end(JSON.stringify(await answer({ ...asked, ...form }, issuer.token)));
    }
    asked = Object.fromEntries(new URL(request.url, issuer.url).searchParams);
    response.writeHead(302, { location: `${asked.redirect_uri}?code=a-code&state=${asked.state}` }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  await running({ stop: () => new Promise((resolve) => server.close(resolve).closeAllConnections()) });
  const endpoint = `http://127.0.0.1:${server.address().port}`;
  Object.assign(issuer.metadata, { authorization_endpoint: endpoint, token_endpoint: endpoint });
  return start([whoami], { auth: { jwt: [amend(issuer.settings)] }, admin: { operators } });
}

async function asEntra({ scope, resource }, sign) {
  if (resource)
    return { error: 'invalid_request', error_description: "AADSTS901002: 'resource' is not supported." };
  // Without one of the API's scopes, the token is for Microsoft Graph.
  const aud = scope.includes('https://agents.example.com/mcp/orders') ? '<API client id>' : 'graph';
  return { access_token: await sign({ aud, oid: 'ann', scp: 'orders', roles: ['SRE'] }) };
}

const asGoogle = async ({ client_id: aud }, sign) => ({
  access_token: 'ya29.opaque',
  id_token: await sign({ aud, at_hash: 'a-hash', hd: 'example.com' }),
});

describeBrowser('signing in', (open) => {
  test('a key is checked, kept in the tab alone, and forgotten on signing out', async () => {
    const page = await open(await start([whoami]));
    await page.getByLabel('API key').fill('wrong');
    await page.keyboard.press('Enter');
    await waitForText(page.getByRole('alert'), 'The credentials are not valid.');

    await signIn(page, 'olga');
    await page.reload();
    await waitForText(page, 'Topology');
    expect(await page.context().storageState()).toEqual({ cookies: [], origins: [] });
    expect(page.url()).not.toContain('olga');

    await button(page, 'Sign out').click();
    await page.getByLabel('API key').waitFor();
    expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
  });

  test('a credential that stops being accepted ends the visit, with the reason', async () => {
    const page = await open(await start([whoami]), 'olga');
    await page.evaluate(() => sessionStorage.setItem('tercet.credential', 'withdrawn'));
    await visit(page, 'audit');
    await waitForText(page.getByRole('alert'), 'The credentials are not valid.');
    await page.getByLabel('API key').waitFor();
  });

  test('someone who is no operator gets only their inbox, whatever the address', async () => {
    const page = await open(await start([whoami]), 'fiona', 'tasks');
    await waitForText(page, 'Nothing waits for you');
    await waitForTexts(page.getByRole('link'), ['Approvals']);
  });

  test.each(['none', 'client_secret_basic'])(
    'an issuer signs a person in (client authentication: %s), and their token tries a tool',
    async (method) => {
      const { gateway } = await withIssuer(method);
      const page = await open(gateway, undefined, 'catalog/whoami');
      await signInAtIssuer(page, 'ann');
      await button(page, 'Call').click();
      expect(await codeText(page, 'Response body')).toContain('jwt:corp/ann');
      expect(page.url()).toBe(`${gateway.adminUrl}/#/catalog/whoami`);
    },
  );

  test.each([
    ['Entra ID', 'entra', 'group:SRE', asEntra],
    ['Google', 'google', 'group:example.com', asGoogle],
  ])("%s signs an operator in by the manual's recipe", async (heading, id, operator, answer) => {
    // A first audience that is a URL would otherwise be sent as `resource`.
    const amend = (settings) => ({ ...settings, audience: ['api://agents', settings.audience] });
    const page = await open(await withRecipe(heading, [operator], answer, amend));
    await button(page, `Continue with ${id}`).click();
    await waitForText(page, 'Topology');
  });

  test.each([
    ['Entra ID', asEntra, { audience: 'api://agents', advertisedScopes: undefined }, 'AADSTS901002'],
    ['Google', asGoogle, { idTokens: false }, 'opaque access token'],
  ])('a sign-in that %s cannot finish shows the reason', async (heading, answer, mistake, reason) => {
    const page = await open(
      await withRecipe(heading, [], answer, (settings) => ({ ...settings, ...mistake })),
    );
    await page.getByRole('button', { name: 'Continue with' }).click();
    await waitForText(page.getByRole('alert'), reason);
  });

  test('while the issuer keeps the token back, the page says so and offers another way', async () => {
    const hang = () => new Promise(() => undefined);
    const page = await open(await withRecipe('Google', [], hang));
    await button(page, 'Continue with google').click();
    await waitForText(page, 'Waiting for the issuer');
    await button(page, 'Sign in another way').click();
    await page.getByLabel('API key').waitFor();
    expect(await page.getByRole('alert').count()).toBe(0);
  });

  test('a person who turns back at the issuer is told so', async () => {
    const page = await open((await withIssuer()).gateway);
    await button(page, 'Continue with corp').click();
    await page.getByRole('link', { name: 'Cancel' }).click();
    await waitForText(page.getByRole('alert'), 'End-User aborted interaction');
  });
});

test('an answer is taken only for the sign-in that asked, and only from its issuer', async () => {
  const { gateway, provider } = await withIssuer();
  const { adminUrl } = gateway;
  const post = async (path, body) =>
    (await http(`${adminUrl}/api/console/${path}`, { body, headers: { origin: adminUrl } })).body;
  const begin = (redirect_uri) => post('sign-in', { issuer: 'corp', redirect_uri });
  expect((await begin(gateway.url)).detail).toMatch(/only to the page that began it/);

  const { url, ticket } = await begin(`${adminUrl}/`);
  const asked = Object.fromEntries(new URL(url).searchParams);
  expect(asked).toMatchObject({ code_challenge_method: 'S256', resource: gateway.url });
  const finish = async (changes, sealed = ticket) => {
    const answer = { code: 'made-up', state: asked.state, iss: provider.url, ...changes };
    return (await post('token', { ticket: sealed, answer })).detail;
  };
  expect(await finish({ state: 'another' })).toMatch(/did not begin in this tab/);
  expect(await finish({}, 'made-up')).toMatch(/did not begin in this tab/);
  expect(await finish({ iss: gateway.url })).toMatch(/another issuer/);
  expect(await finish({ iss: undefined })).toMatch(/another issuer/);
  expect(await finish({})).toMatch(/invalid_grant/);
});
