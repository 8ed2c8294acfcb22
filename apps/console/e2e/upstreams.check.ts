import { useListeners, useMounting } from '../../../libs/upstreams/e2e/fixtures/hosting.js';
import { browse } from '../../../libs/upstreams/e2e/fixtures/issuer.js';
import { shopOverHttp } from '../../../libs/upstreams/e2e/fixtures/shop.js';
import { freePort } from '../../../tools/free-port.mjs';
import { bearer, http } from '../../e2e/src/support/gateways.js';
import { tool } from '../../e2e/src/support/tools.js';
import { button, choose, describeBrowser, rowsOf, visit, waitForText, waitForTexts } from './browser.js';
import { openOAuthShop } from './fixtures/oauth-shop.js';

const mount = useMounting();
const listen = useListeners();

describeBrowser('upstreams in the console', (open) => {
  test('show their state, their sessions and why a tool is withheld', async () => {
    const shop = shopOverHttp();
    const { url } = await listen(shop.listener);
    const closed = await listen((_request, response) => response.writeHead(503).end());
    const gateway = await mount(
      { shop: { mcp: url }, closed: { mcp: closed.url } },
      { down: ['closed'], modules: [tool({ name: 'shop_ping' }, () => 'ours')] },
    );
    await gateway.bob.call('shop_add', { item: 1 });

    const page = await open(gateway, 'olga', 'catalog');
    await waitForText(page, '1 withheld tool');
    await choose(page, 'Upstreams');
    await waitForText(page.getByRole('region', { name: 'closed' }), /503/);
    await waitForTexts(page.locator('.card .status'), ['Up', 'Down']);
    await waitForTexts(rowsOf(page, 'Withheld tools of shop'), [/shop_ping .* own tools has this name/]);
    await waitForTexts(rowsOf(page, 'Sessions of shop'), [/^key:bob /]);
    const { text } = await http(`${gateway.adminUrl}/api/console/upstreams`, { key: 'olga' });
    expect([...shop.sessions.keys()].filter((id) => text.includes(id))).toEqual([]);
  });

  test('a caller who is no operator sees and revokes their own account, and no other', async () => {
    const port = await freePort();
    const publicUrl = `http://127.0.0.1:${port}`;
    const { issuer, upstream } = await openOAuthShop(listen, publicUrl);
    const gateway = await mount({ shop: upstream }, { listen: port, publicUrl });
    const { task_id, questions } = await gateway.alice.call('shop_whoami');
    await browse(Object.values(questions)[0].url, 'ada', { headers: bearer('alice') });
    const authorization = JSON.parse((await gateway.alice.final(task_id)).result);
    expect(await issuer.tokenOf({ authorization })).toBeDefined();

    const asBob = (path, body) => http(`${gateway.adminUrl}/api/console/${path}`, { key: 'bob', body });
    expect((await asBob('accounts')).body).toEqual({ accounts: [] });
    expect((await asBob('accounts/shop/revoke', {})).status).toBe(404);

    const page = await open(gateway, 'alice');
    await visit(page, 'accounts');
    await waitForTexts(rowsOf(page, 'Accounts'), [/shop Connected/]);
    await button(page, 'Revoke shop').press('Enter');
    await button(page, 'Revoke the access').click();
    await waitForText(page, 'Its issuer has revoked the access.');
    await waitForText(page, 'No account is connected');
    expect(await issuer.tokenOf({ authorization })).toBeUndefined();
    const audited = await http(`${gateway.adminUrl}/api/audit?outcome=disconnected`, { key: 'olga' });
    expect(audited.body.records).toMatchObject([{ tool: 'shop_disconnect_account', address: '127.0.0.1' }]);
  });
});
