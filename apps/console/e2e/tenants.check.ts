import { callerOf } from '../../e2e/src/support/caller.js';
import { http, useGateways } from '../../e2e/src/support/gateways.js';
import { tool } from '../../e2e/src/support/tools.js';
import { describeBrowser, rowsOf, visit, waitForText, waitForTexts } from './browser.js';

const start = useGateways();

const key = (id, tenant, ...groups) => ({ id, tenant, key: `${id}-${tenant}`, groups });

describeBrowser('the console, with tenants', (open) => {
  test("shows an operator their own tenant's pages, and staff every tenant", async () => {
    const gateway = await start([tool({}, () => 'done')], {
      auth: {
        apiKeys: [
          key('bot', 'acme', 'staff'),
          key('bot', 'globex', 'staff'),
          key('olga', 'acme', 'operators'),
          { id: 'root', key: 'root' },
        ],
      },
      admin: { staff: ['key:root'] },
      expose: [{ tools: ['work'], to: ['group:staff'], approvers: ['group:operators'] }],
    });
    await callerOf(gateway, 'bot-acme').call('work');
    const { task_id: foreign } = await callerOf(gateway, 'bot-globex').call('work');

    const page = await open(gateway, 'olga-acme');
    await waitForTexts(page.getByRole('navigation', { name: 'Pages' }).getByRole('link'), [
      'Tasks',
      'Approvals',
      'Directory',
      'Audit',
    ]);
    await waitForTexts(rowsOf(page, 'Tasks'), ['key:bot']);
    await visit(page, 'approvals');
    await waitForTexts(page.locator('.held'), ['acme']);
    await visit(page, `tasks/${foreign}`);
    await waitForText(page, 'There is no task');
    for (const path of ['overview', 'catalog', 'catalog/work'])
      expect((await http(`${gateway.adminUrl}/api/console/${path}`, { key: 'olga-acme' })).status).toBe(403);

    const staff = await open(gateway, 'root', 'tasks');
    await waitForTexts(rowsOf(staff, 'Tasks'), ['globex', 'acme']);
    await staff.getByLabel('Tenant').fill('acme');
    await waitForTexts(rowsOf(staff, 'Tasks'), ['acme']);
  });
});
