import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { ToolError } from 'tercet';
import { describeRedis, freePort, startRedis } from '#store/fixtures';
import { settings, useGateways } from '../../../apps/e2e/src/support/gateways.js';
import { useProcesses } from '../../../apps/e2e/src/support/processes.js';
import { tool } from '../../../apps/e2e/src/support/tools.js';
import { files } from './fixtures/project.js';
import { useServers } from './fixtures/servers.js';

const start = useGateways();
const { project, run } = useProcesses();
const serve = useServers();

const lookup = (handler = () => 'found') => tool({ name: 'lookup', effect: 'read' }, handler);

async function doctor(cwd, ...args) {
  const { code, stdout, stderr } = await run(['doctor', ...args], { cwd });
  const lines = stdout.matchAll(/^(ok|warn|FAIL|skip) +(\S+(?: URL| corp)?)/gm);
  const verdicts = Object.fromEntries([...lines].map(([, verdict, layer]) => [layer, verdict]));
  return { code, stdout, stderr, verdicts };
}

/** A gateway in this process, and a project that describes it, under a prefix. */
async function deployment(tools, overrides = {}, parts = undefined) {
  const listen = await freePort();
  const store = join(project(), 'state.db');
  const config = { listen, store, publicUrl: `http://localhost:${listen}/billing`, ...overrides };
  const gateway = await start(tools, config, parts);
  return { gateway, config, cwd: project(files(config)) };
}

test('a sound deployment passes every layer, and is told which routes its proxy must pass', async () => {
  const issuer = await serve(({ url }, _body, response) =>
    response.end(
      JSON.stringify(url === '/keys' ? { keys: [{ kty: 'EC' }] } : { issuer, jwks_uri: `${issuer}/keys` }),
    ),
  );
  const auth = { ...settings().auth, jwt: [{ id: 'corp', issuer }] };
  const model = await serve(({ url, headers }, _body, response) =>
    response.writeHead(url === '/v1/models' && headers.authorization === 'Bearer secret' ? 200 : 401).end(),
  );
  const { cwd, gateway } = await deployment([lookup()], {
    auth,
    directory: { readers: ['group:staff'] },
    assistant: { model: { url: `${model}/v1`, name: 'any', apiKey: 'secret' } },
  });
  const { code, stdout, verdicts } = await doctor(cwd, '--key', 'alice');

  const layers = [
    'configuration',
    'store',
    'issuer corp',
    'model',
    'public URL',
    'core',
    'mcp',
    'a2a',
    'anp',
    'directory',
  ];
  expect([code, Object.entries(verdicts)]).toEqual([0, layers.map((layer) => [layer, 'ok'])]);
  expect(stdout).toMatch(/^ {2}\/billing\/did\.json +anp$/m);
  expect(stdout).toMatch(/^ {2}\/\.well-known\/oauth-protected-resource\/billing +any$/m);

  await gateway.stop();
  const calls = gateway.logs.filter(({ event, tool }) => event === 'call' && tool === 'lookup');
  expect(calls.map(({ shell }) => shell)).toEqual(['mcp', 'a2a', 'anp']);
});

test('a gateway that is missing is the first layer that fails, and the others are still checked', async () => {
  const refuse = () => Promise.reject(new ToolError('No such order.'));
  const { cwd } = await deployment([lookup(refuse)], {}, ['mcp', 'anp', 'worker']);
  const { code, stdout, verdicts } = await doctor(cwd, '--key', 'alice');

  expect([code, verdicts]).toMatchObject([2, { core: 'ok', mcp: 'warn', a2a: 'FAIL', anp: 'warn' }]);
  expect(stdout).toContain('lookup answered with an error: No such order.');
  expect(stdout).toContain('The first layer that fails is: a2a.');
});

test.each([false, true])("a tool's own error is a warning on every shell (slow: %s)", async (slow) => {
  const refuse = () => Promise.reject(new ToolError('No such order.'));
  const { cwd } = await deployment([tool({ name: 'lookup', effect: 'read', slow }, refuse)]);
  const { code, stdout, verdicts } = await doctor(cwd, '--key', 'alice');

  expect([code, verdicts]).toMatchObject([0, { mcp: 'warn', a2a: 'warn', anp: 'warn' }]);
  expect(stdout.match(/lookup answered with an error: No such order\./g)).toHaveLength(3);
});

test('a tool that is broken fails the core with its cause, and a wrong key fails each shell', async () => {
  const { config } = await deployment([lookup()]);
  const broken = `
    import { defineTool } from 'tercet';
    const options = { name: 'lookup', description: 'Breaks.', effect: 'read', attempts: 1 };
    export default defineTool(options, () => { throw new Error('No route to the ledger.'); });
  `;
  const { stdout, verdicts } = await doctor(
    project({ ...files(config), 'tools.ts': broken }),
    '--key',
    'wrong',
  );

  expect(verdicts).toMatchObject({ core: 'FAIL', mcp: 'FAIL', a2a: 'FAIL', anp: 'FAIL' });
  expect(stdout).toContain('No route to the ledger.');
  expect(stdout.match(/The key was refused/g)).toHaveLength(3);
});

test('a slow tool is followed to its result, and a tool that writes is never called', async () => {
  const report = tool({ name: 'report', effect: 'read', slow: true }, () => 'done');
  const { cwd, config } = await deployment([report]);
  const followed = await doctor(cwd, '--key', 'alice', '--tool', 'report');
  expect(followed.verdicts).toMatchObject({ core: 'ok', mcp: 'ok', a2a: 'ok', anp: 'ok' });

  const writing = readFileSync(join(cwd, 'tools.ts'), 'utf8').replace("effect: 'read'", "effect: 'write'");
  const refused = await doctor(project({ ...files(config), 'tools.ts': writing }), '--tool', 'report');
  expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining('"report" is not a read tool')]);
});

test('a tool with an example is called rather than one with no input, and a model that is down fails', async () => {
  const tools = `
    import { defineTool } from 'tercet';
    const base = { description: 'Works.', input: { type: 'object' }, effect: 'read' };
    export default [
      defineTool({ ...base, name: 'export_all' }, () => 'everything'),
      defineTool({ ...base, name: 'lookup', examples: [{ id: 1 }] }, () => 'found'),
    ];
  `;
  const [listen, modelPort] = [await freePort(), await freePort()];
  const assistant = { model: { url: `http://127.0.0.1:${modelPort}/v1`, name: 'any' } };
  const { stdout, verdicts } = await doctor(project({ ...files({ listen, assistant }), 'tools.ts': tools }));

  expect(stdout).toMatch(/^ok +core +lookup answered/m);
  expect([verdicts.model, stdout]).toEqual(['FAIL', expect.stringContaining('Check assistant.model.url.')]);
});

test('the key goes to no address that a gateway advertises outside the public URL', async () => {
  const received = [];
  const elsewhere = await serve(({ url }, _body, response) => (received.push(url), response.end()));
  const { gateway, config } = await deployment([lookup()], { publicUrl: elsewhere });
  const cwd = project(files({ ...config, publicUrl: gateway.url }));
  const { stdout, verdicts } = await doctor(cwd, 'a2a', 'anp', '--key', 'alice');

  expect([verdicts.a2a, verdicts.anp, received]).toEqual(['FAIL', 'FAIL', []]);
  expect(stdout).toContain(`It advertises ${elsewhere}/a2a`);
});

test("a mistake in a shell's settings is named by its line, and nothing else is tried", async () => {
  const publicUrl = await serve((_request, _body, response) => response.end());
  const { code, stdout, verdicts } = await doctor(project(files({ publicUrl, a2a: { nonsense: 1 } })));
  expect([code, verdicts]).toEqual([2, { configuration: 'FAIL' }]);
  expect(stdout).toMatch(/tercet\.yaml:\d+: unknown key "nonsense" in a2a/);
});

describeRedis('with faults all around', () => {
  test('a Redis that evicts, an issuer with no metadata and a URL with no gateway each fail', async () => {
    const redis = await startRedis(['--maxmemory-policy', 'allkeys-lru']);
    const url = await serve((_request, _body, response) => response.writeHead(404).end());
    const config = { store: redis.url, publicUrl: url, auth: { jwt: [{ id: 'corp', issuer: url }] } };
    const { stdout, verdicts } = await doctor(project(files(config))).finally(() => redis.stop());

    expect(verdicts).toMatchObject({
      store: 'FAIL',
      'issuer corp': 'FAIL',
      'public URL': 'FAIL',
      core: 'ok',
      mcp: 'skip',
    });
    expect(stdout).toContain('maxmemory-policy noeviction');
    expect(stdout).toContain('The first layer that fails is: store.');
  });
});
