import { ToolError } from 'tercet';
import { callerOf } from '../../e2e/src/support/caller.js';
import { http, useGateways } from '../../e2e/src/support/gateways.js';
import { tool } from '../../e2e/src/support/tools.js';
import { button, describeBrowser, waitForText } from './browser.js';

const start = useGateways();

describeBrowser('long work in the console', (open) => {
  test('an operator sees what a task waits for, and lets its stuck undo go on', async () => {
    let isLocked = true;
    const booking = tool({ name: 'book', slow: true, resumable: true }, async (_input, ctx) => {
      const undo = () => isLocked && Promise.reject(new ToolError('The room is locked.'));
      await ctx.step('hold', () => 'room 7', { undo });
      await ctx.waitFor('paid');
    });
    const gateway = await start([booking]);
    const { task_id } = await callerOf(gateway, 'alice').call('book');
    const page = await open(gateway, 'olga', `tasks/${task_id}`);
    await waitForText(page, 'Waiting for the signal “paid” until');

    await button(page, 'Cancel').click();
    await button(page, 'Cancel the task').click();
    await waitForText(page, 'The undo waits for an operator. The undo of "hold" failed: The room is locked.');
    expect(await (await fetch(`${gateway.adminUrl}/metrics`)).text()).toMatch(/^tercet_undos_stuck 1$/m);

    isLocked = false;
    const { undo } = (await http(`${gateway.adminUrl}/api/tasks/${task_id}`, { key: 'olga' })).body;
    const follow = (id) => page.getByRole('link', { name: id.slice(0, 8) }).click();
    await follow(undo.task_id);
    await button(page, 'Retry').click();
    await button(page, 'Retry the task').click();
    await follow(task_id);
    await waitForText(page, 'undo: hold');
  });
});
