import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { AUTH, http } from '../../../apps/e2e/src/support/gateways.js';
import { ROOT, useProcesses } from '../../../apps/e2e/src/support/processes.js';

const { project, run, serve } = useProcesses();

test('a generated shell and toolset pass their own tests, and are served with the settings that were printed', async () => {
  const cwd = project();
  const printed = await Promise.all([
    run(['generate', 'shell', 'team-chat'], { cwd }),
    run(['generate', 'toolset', 'order-history', '--dir', 'src'], { cwd }),
  ]);
  expect(await run(['test'], { cwd })).toMatchObject({ code: 0, stdout: expect.stringMatching(/pass 22\b/) });

  const settings = printed.map(({ stdout }) => stdout.split('tercet.yaml:\n')[1].replace(/^ {2}/gm, ''));
  const auth = { apiKeys: [{ ...AUTH.apiKeys[0], groups: ['developers'] }] };
  writeFileSync(join(cwd, 'tercet.yaml'), `${settings.join('')}auth: ${JSON.stringify(auth)}`);
  const { url } = await serve(cwd, { parts: ['team-chat'] });
  const body = { tool: 'order_history_find', input: { id: '1' } };
  expect((await http(`${url}/team-chat/call`, { key: 'alice', body })).body.title).toBe('The first record');
}, 120_000);

test("the guide's shell passes the contract, and is still the one that 0.1.0 published", async () => {
  const hash = createHash('sha256');
  for (const file of ['shell', 'shell.test'])
    hash.update(readFileSync(join(ROOT, `examples/custom-shell/src/slash.${file}.ts`)));
  // Users have copied these files. If they must change, that is a break, and CHANGELOG.md needs its upgrade step.
  expect(hash.digest('hex')).toBe('c4442f0ce98c73194336b9a34cbb45bb0541a5e6c208e7426197e52c513ece97');

  const ran = await run(['test', 'examples/custom-shell'], { cwd: ROOT });
  expect(ran).toMatchObject({ code: 0, stdout: expect.stringMatching(/pass 19\b/) });
}, 120_000);

test('tercet test fails when a test does, and when there is none', async () => {
  const cwd = project({
    'a.test.ts': "const why: string = 'On purpose';\nthrow new Error(why);",
    'empty/.keep': '',
  });
  expect(await run(['test'], { cwd })).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('On purpose'),
  });
  expect(await run(['test', 'empty'], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no *.test.ts'),
  });
});

test('tercet test --json gives the verdict on each test, and keeps what tests print apart', async () => {
  const cwd = project({
    'a.test.ts': `import { describe, test } from 'node:test';
      describe('sums', () => {
        test('adds', () => console.log('Noise.'));
        test('divides', () => Promise.reject(new Error('By zero.')));
        test.skip('later');
      });`,
  });
  const { code, stdout, stderr } = await run(['test', '--json'], { cwd });
  const tests = [
    { name: 'adds', file: 'a.test.ts', verdict: 'pass' },
    { name: 'divides', file: 'a.test.ts', verdict: 'fail', error: 'By zero.' },
    { name: 'later', file: 'a.test.ts', verdict: 'skip' },
  ];
  expect([code, JSON.parse(stdout), stderr]).toEqual([1, { ok: false, tests }, 'Noise.\n']);
});

test('generate overwrites nothing, and refuses a name that would not work', async () => {
  const cwd = project({ 'orders.ts': 'mine' });
  for (const [args, message] of [
    [['toolset', 'orders'], 'orders.ts already exists'],
    [['toolset', '../Orders'], 'cannot be a name'],
    [['shell', 'mcp'], 'is taken'],
  ]) {
    expect(await run(['generate', ...args], { cwd })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(message),
    });
  }
  expect([readFileSync(join(cwd, 'orders.ts'), 'utf8'), existsSync(join(cwd, 'orders.test.ts'))]).toEqual([
    'mine',
    false,
  ]);
});
