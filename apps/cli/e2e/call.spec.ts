import { once } from 'node:events';
import { createServer } from 'node:http';
import { ToolError } from 'tercet';
import { z } from 'zod';
import { http, useGateways } from '../../e2e/src/support/gateways.js';
import { useProcesses } from '../../e2e/src/support/processes.js';
import { TEXT_FIELD, tool } from '../../e2e/src/support/tools.js';
import { until } from '../../e2e/src/support/waiting.js';

const startGateway = useGateways();
const { project, start, run } = useProcesses();

const tools = [
  tool({ name: 'echo', effect: 'read' }, (input) => input),
  tool({ name: 'refuse' }, () => {
    throw new ToolError('No\u001b[2J.');
  }),
  tool({ name: 'ask', effect: 'read', slow: true }, async (input, ctx) => ({
    ...input,
    ...(await ctx.ask('why', { message: 'Why?', schema: TEXT_FIELD })),
  })),
];

const argsFor = ({ url }, ...args) => ['call', ...args, '--url', url, '--key', 'alice'];
const answers = ['--answers', '{"why":{"text":"late"}}'];

test.each(['mcp', 'a2a', 'anp', 'rest'])('over %s, it answers a task and prints its result', async (via) => {
  const gateway = await startGateway(tools);
  const { code, stdout } = await run(argsFor(gateway, 'ask', 'zip=012', 'n:=1', '--via', via, ...answers));
  expect([code, JSON.parse(stdout)]).toEqual([0, { zip: '012', n: 1, text: 'late' }]);
  expect(gateway.logs).toContainEqual(expect.objectContaining({ event: 'call', tool: 'ask', shell: via }));
});

test.each(['mcp', 'a2a', 'anp', 'rest'])(
  'over %s, a long number is sent and printed exactly',
  async (via) => {
    const input = z.object({ a: z.bigint(), b: z.bigint() });
    const gateway = await startGateway([tool({ input }, ({ a, b }) => ({ sum: a + b }))]);
    const given = ['a:=1234567890123456789', '--input', '{"b":9007199254740993}'];
    const { stdout } = await run(argsFor(gateway, 'work', ...given, '--via', via));
    expect(stdout).toBe('{\n  "sum": 1243575089378197782\n}\n');
  },
);

test('with no terminal it leaves a question open, and the task can be taken up on another shell', async () => {
  const gateway = await startGateway(tools);
  const asked = await run(argsFor(gateway, 'ask', '--json'));
  const task = JSON.parse(asked.stdout);
  expect([asked.code, task]).toMatchObject([
    2,
    { state: 'input_required', questions: { why: { message: 'Why?' } } },
  ]);
  const resumed = await run(argsFor(gateway, '--task', task.task_id, '--via', 'a2a', '--json', ...answers));
  expect(JSON.parse(resumed.stdout)).toEqual({
    state: 'completed',
    task_id: task.task_id,
    result: { text: 'late' },
  });
});

test('it reads its input from stdin, and waits for an approver', async () => {
  const expose = [{ tools: ['echo'], to: ['group:staff'], approvers: ['group:finance'] }];
  const gateway = await startGateway(tools, { expose });
  const call = start(argsFor(gateway, 'echo', 'b=3', '--input', '-'));
  call.child.stdin.end('\ufeff{"a":"账单","b":2}\r\n');
  const id = await until(() => /tasks approve (\S+)\n/.exec(call.stderr)?.[1]);
  await http(`${gateway.url}/approvals/${id}`, { key: 'fiona', body: { decision: 'approve' } });
  expect([await call.exited, JSON.parse(call.stdout)]).toEqual([0, { a: '账单', b: '3' }]);
});

test('it says when a tool that was called for it waits for an approver', async () => {
  const outer = tool({ uses: ['echo'] }, (_input, ctx) => ctx.call('echo', {}));
  const expose = [
    { tools: ['work'], to: ['group:staff'] },
    { tools: ['echo'], to: ['group:staff'], approvers: ['group:finance'] },
  ];
  const gateway = await startGateway([...tools, outer], { expose, tasks: { wait: '50ms' } });
  const call = start(argsFor(gateway, 'work'));
  expect(await until(() => call.stderr)).toBe('Waiting for a person to approve a tool that it called.\n');
});

test('with no configuration to find the gateway in, it points to --url', async () => {
  expect(await run(['call', 'echo'], { cwd: project() })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/no such file.*\nWith --url, /),
  });
});

test("a tool's refusal exits with 2 and stays text, and a gateway that is not up exits with 1", async () => {
  const gateway = await startGateway(tools);
  expect(await run(argsFor(gateway, 'refuse'))).toEqual({
    code: 2,
    stdout: '',
    stderr: 'No\\u001b[2J. (tool_error)\n',
  });
  await gateway.stop();
  expect(await run(argsFor(gateway, 'echo'))).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/^Nothing answers at http:\S+ Start "tercet serve".*\n$/),
  });
});

test('a detached call prints its id, and watching that task fail exits with 2', async () => {
  const failing = tool({ slow: true }, () => Promise.reject(new ToolError('No.')));
  const gateway = await startGateway([failing]);
  const { code, stdout } = await run(argsFor(gateway, 'work', '--detach'));
  const watched = await run(['tasks', 'watch', stdout.trim(), '--url', gateway.adminUrl, '--key', 'olga']);
  expect([code, watched]).toMatchObject([0, { code: 2, stderr: 'The task did not complete.\n' }]);
});

test('an address that is not the admin listener is an error in one line', async () => {
  const site = createServer((_request, response) => response.end('<html>'));
  await once(site.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${site.address().port}`;
  expect(await run(['tasks', 'list', '--url', url]).finally(() => site.close())).toEqual({
    code: 1,
    stdout: '',
    stderr: `${url} is not Tercet's admin listener. Give the address in admin.listen.\n`,
  });
});
