import { freePort, temporaryFiles } from '#store/fixtures';
import { describeNginx, startNginx } from '../../../libs/access/e2e/nginx.js';
import { callerOf } from '../../e2e/src/support/caller.js';
import { useCleanup } from '../../e2e/src/support/cleanup.js';
import { AUTH, http, useGateways } from '../../e2e/src/support/gateways.js';
import { openProvider } from '../../e2e/src/support/oauth-flow.js';
import { tool } from '../../e2e/src/support/tools.js';
import { button, confirm, describeBrowser, signInAtIssuer, visit, waitForText } from './browser.js';

const start = useGateways();
const running = useCleanup();
const newStore = temporaryFiles();

const refund = tool({ name: 'refund' }, (_input, ctx) => ctx.approvedBy.map(({ id }) => id));
const TLS = { ignoreHTTPSErrors: true };

/** Two replicas behind the manual's nginx, which takes them in turn. Alice's refund is held for `approver`. */
async function deploy({ port, auth, approver, operators = [], amend }) {
  const adminUrl = `https://127.0.0.1:${port}/tercet`;
  const settings = {
    store: newStore(),
    publicUrl: 'https://agents.example.com',
    auth: { ...AUTH, ...auth },
    admin: { publicUrl: adminUrl, operators },
    expose: [{ tools: ['refund'], to: ['key:alice'], approvers: [approver] }],
  };
  const replicas = [await start([refund], settings, ['anp']), await start([refund], settings, ['worker'])];
  const listeners = replicas.map((replica) => ({ url: replica.adminUrl }));
  const nginx = await running(startNginx(port, listeners, amend, 'console.md'));
  const alice = callerOf(replicas[0], 'alice');
  const { task_id } = await alice.call('refund');
  return { adminUrl, nginx, task_id, result: async () => (await alice.final(task_id)).result };
}

async function approve(page) {
  await button(page, 'Approve').click();
  await confirm(page, 'Approve the call');
}

describeNginx('behind nginx, with TLS and a prefix', () => {
  describeBrowser('the console', (open) => {
    test("a notification's link leads through a real issuer to its call, which the token approves", async () => {
      const [provider, port] = [await running(openProvider()), await freePort()];
      const { body: client } = await http(`${provider.url}/reg`, {
        body: { redirect_uris: [`https://127.0.0.1:${port}/tercet/`], token_endpoint_auth_method: 'none' },
      });
      const console = { clientId: client.client_id, scope: 'openid orders' };
      const auth = { jwt: [{ id: 'corp', issuer: provider.url, console }] };
      const site = await deploy({ port, auth, approver: 'group:staff', operators: ['jwt:corp/ann'] });

      const page = await open(site, undefined, `approvals/${site.task_id}`, TLS);
      await signInAtIssuer(page, 'ann');
      await page.waitForURL(`${site.adminUrl}/#/approvals/${site.task_id}`);
      await approve(page);
      expect(await site.result()).toEqual(['jwt:corp/ann']);

      await visit(page, 'audit?outcome=approved');
      await waitForText(page.getByRole('table'), 'refund');
      for (const path of ['metrics', 'tercet/metrics'])
        expect((await site.nginx.fetch(`https://localhost:${port}/tercet/${path}`)).status).toBe(404);
    });

    test('someone whom the proxy names in headers approves without signing in, and the prefix may be kept', async () => {
      const secret = 'a-secret-of-the-proxy';
      const headers = { 'X-Proxy-Secret': secret, 'X-Forwarded-User': 'pat', 'X-Groups': 'finance' };
      const setHeaders = Object.entries(headers).map(([name, value]) => `proxy_set_header ${name} ${value};`);
      const site = await deploy({
        port: await freePort(),
        auth: { proxy: { from: ['127.0.0.1'], secrets: [secret], headers: { groups: 'X-Groups' } } },
        approver: 'group:finance',
        amend: (text) =>
          text.replace('$host;', `$host; ${setHeaders.join(' ')}`).replace('_admin/;', '_admin;'),
      });

      const page = await open(site, undefined, '', TLS);
      await approve(page);
      expect(await site.result()).toEqual(['proxy:pat']);
      expect(await button(page, 'Sign out').count()).toBe(0);
    });
  });
});
