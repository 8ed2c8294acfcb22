import { temporaryFiles } from '#store/fixtures';
import { useReplicas } from '../../../apps/e2e/src/support/deployment.js';
import { useProcesses } from '../../../apps/e2e/src/support/processes.js';
import { aborted, tool } from '../../../apps/e2e/src/support/tools.js';

const start = useReplicas(temporaryFiles());
const { run, project } = useProcesses();

const commandsFor =
  ({ adminUrl }) =>
  (key, ...args) =>
    run(['tasks', ...args, '--url', adminUrl], { env: { TERCET_KEY: key } });

test('an operator lists, shows and watches a task, and an approver lets it run', async () => {
  const expose = [{ tools: ['work'], to: ['group:staff'], approvers: ['group:finance'] }];
  const replica = await start([tool({}, () => 'paid')], { expose });
  const tercet = commandsFor(replica);
  const { task_id } = await replica.alice.call('work', { note: '\u001b[2J\u009b\u202e' });

  const listed = await tercet('olga', 'list', '--state', 'awaiting_approval');
  expect(listed.stdout).toMatch(new RegExp(`^TASK .*\n${task_id} +awaiting_approval +work +key:alice `));
  expect((await tercet('olga', 'show', task_id)).stdout).toContain(
    String.raw`input={"note":"\u001b[2J\u009b\u202e"}`,
  );

  const watching = tercet('olga', 'watch', task_id, '--json');
  expect((await tercet('olga', 'approve', task_id)).code).toBe(1);
  expect((await tercet('fiona', 'approve', task_id)).stdout).toBe(`${task_id} is queued.\n`);
  const { code, stdout } = await watching;
  expect([code, JSON.parse(stdout.trim().split('\n').at(-1))]).toMatchObject([
    0,
    { state: 'completed', result: 'paid' },
  ]);

  const second = await replica.alice.call('work');
  await tercet('fiona', 'reject', second.task_id, '--reason', 'No.');
  expect((await replica.alice.task(second.task_id)).error.message).toContain('No.');
});

test('retrying an unknown outcome needs --force, and the new task can be canceled', async () => {
  const work = (options) => tool({ slow: true, ...options }, (_input, ctx) => aborted(ctx));
  const first = await start([work({ timeout: '10ms' })]);
  const { task_id } = await first.alice.final((await first.alice.call('work')).task_id);
  await first.stop();
  const tercet = commandsFor(await start([work()]));

  expect(await tercet('olga', 'retry', task_id)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('force'),
  });
  const retried = JSON.parse((await tercet('olga', 'retry', task_id, '--force', '--json')).stdout);
  expect((await tercet('olga', 'cancel', retried.task_id)).stdout).toBe(`${retried.task_id} is canceled.\n`);
});

test('a task that is found by the start of its id is shown with what its tool threw', async () => {
  const replica = await start([
    tool({ slow: true }, () => Promise.reject(new Error('SMTP relay refused\u001b[2J'))),
  ]);
  const tercet = commandsFor(replica);
  const { task_id } = await replica.alice.final((await replica.alice.call('work')).task_id);
  expect((await tercet('olga', 'list', '--id', task_id.slice(0, 8))).stdout).toContain(task_id);
  expect((await tercet('olga', 'show', task_id)).stdout).toMatch(
    /Error: SMTP relay refused\\u001b\[2J\n +at .*commands\.spec/,
  );
});

test('the address comes from the configuration, and a failure is one line with the fix', async () => {
  const replica = await start([tool({}, () => 1)]);
  const cwd = project({ 'tercet.yaml': { admin: { listen: new URL(replica.adminUrl).host } } });
  expect((await run(['tasks', 'list', '--key', 'olga'], { cwd })).stdout).toBe('No tasks.\n');
  expect((await run(['tasks', 'list'], { cwd })).stderr).toMatch(
    /^Send credentials.* Give a key with --key or TERCET_KEY\.\n$/,
  );

  await replica.stop();
  expect((await commandsFor(replica)('olga', 'list')).stderr).toMatch(/^Nothing answers at .* --url\.\n$/);
});
