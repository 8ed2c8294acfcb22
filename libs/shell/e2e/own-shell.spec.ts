import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { defineShell, json, problem } from 'tercet/shell';
import { AUTH, http, useGateways } from '../../../apps/e2e/src/support/gateways.js';
import { ROOT, useProcesses } from '../../../apps/e2e/src/support/processes.js';
import { tool } from '../../../apps/e2e/src/support/tools.js';
import { until } from '../../../apps/e2e/src/support/waiting.js';

const start = useGateways();
const { project, run, serve } = useProcesses();

const EXAMPLE = join(ROOT, 'examples/custom-shell');

const shell = (name, path = `/${name}`) =>
  defineShell({
    name,
    open: () => ({ routes: [{ method: 'GET', path, handle: () => json(name) }], refuse: problem }),
  });

test("the guide's shell is the example's, in under 100 lines", () => {
  const guide = readFileSync(join(ROOT, 'docs/reference/shells.md'), 'utf8');
  const [source, itsTest] = ['shell', 'shell.test'].map((file) =>
    readFileSync(join(EXAMPLE, `src/slash.${file}.ts`), 'utf8'),
  );
  expect(guide).toContain(source);
  expect(guide).toContain(itsTest);
  expect((source + itsTest).split('\n').length).toBeLessThan(100);
});

test('a shell in a file is a part, with settings, a place in "via", metrics, reloads, explain and lock', async () => {
  const settings = (via) => ({
    modules: ['./src/greet.ts'],
    shells: ['./src/slash.shell.ts'],
    slash: { prefix: '!' },
    auth: AUTH,
    expose: [{ tools: ['greet'], to: ['key:alice'], via }],
  });
  const cwd = project({ 'tercet.yaml': settings(['slash']) });
  cpSync(join(EXAMPLE, 'src'), join(cwd, 'src'), { recursive: true });

  const [server, explained] = await Promise.all([
    serve(cwd, { parts: ['slash'] }),
    run(['explain', 'key:alice', 'greet', '--json'], { cwd }),
    run(['lock'], { cwd }),
  ]);
  const greet = (key) => http(`${server.url}/slash`, { key, body: '!greet {"name": "Ada"}' });
  expect(await greet('alice')).toMatchObject({ status: 200, text: '"Hello, Ada."' });
  expect([(await greet('bob')).status, (await greet()).status]).toEqual([404, 401]);
  expect((await http(`${server.url}/api/tools`, { key: 'alice' })).status).toBe(404);
  expect((await http(`${server.adminUrl}/metrics`)).text).toMatch(
    /protocol="slash".*tool="greet"|tool="greet".*protocol="slash"/,
  );
  expect(JSON.parse(explained.stdout).shells.filter(({ allowed }) => allowed)).toMatchObject([
    { shell: 'slash' },
  ]);
  expect(readFileSync(join(cwd, 'tercet.lock.yaml'), 'utf8')).toContain('slash');

  const reloaded = settings(['slash', 'mcp']);
  reloaded.expose[0].to = ['key:bob'];
  writeFileSync(join(cwd, 'tercet.yaml'), stringify(reloaded));
  server.child.kill('SIGHUP');
  await until(() => /[Rr]eloaded/.test(server.stdout));
  expect([(await greet('bob')).status, (await greet('alice')).status]).toEqual([200, 404]);
});

test('a shell in a package is found as an import would find it', async () => {
  const cwd = project({
    'tercet.yaml': { shells: ['@acme/ping'], auth: AUTH },
    'node_modules/@acme/ping/package.json': JSON.stringify({
      type: 'module',
      exports: { import: './main.js' },
    }),
    'node_modules/@acme/ping/main.js': `
      import { defineShell, json, problem } from 'tercet/shell';
      const routes = [{ method: 'GET', path: '/ping', handle: ({ gateway }) => json(gateway.caller.id) }];
      export default defineShell({ name: 'ping', open: () => ({ routes, refuse: problem }) });`,
  });
  const { url } = await serve(cwd);
  expect((await http(`${url}/ping`, { key: 'alice' })).body).toBe('key:alice');
});

test.each([
  [{ shells: ['./missing.ts'] }, /there is no file .*missing\.ts/],
  [{ shells: ['no-such-shell-package'] }, /cannot import "no-such-shell-package"\. Install/],
  [{ shells: [join(EXAMPLE, 'src/greet.ts')] }, /greet\.ts exports no shell/],
  [{ shells: [shell('Chat')] }, /"Chat" must be lower-case/],
  [{ shells: [shell('mcp')] }, /"mcp" is taken/],
  [{ shells: [shell('auth')] }, /"auth" is taken/],
  [{ shells: [shell('chat'), shell('chat')] }, /"chat" is taken/],
  [{ shells: [shell('chat')], chta: {} }, /unknown key "chta"\. Did you mean "chat"/],
  [{ shells: [shell('chat')], chat: { a: 1 } }, /chat has no settings/],
  [
    { shells: [shell('chat')], expose: [{ tools: ['work'], to: ['anyone'], via: ['cht'] }] },
    /Did you mean "chat"/,
  ],
  [{ shells: [shell('chat', '/api/tools')] }, /GET \/api\/tools is a route of both "rest" and "chat"/],
])('a mistake stops the start, and is named: %#', async (config, message) => {
  await expect(start([tool({}, () => '')], config)).rejects.toMatchObject({
    name: 'SetupError',
    message: expect.stringMatching(message),
  });
});
