import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { callerOf } from '../../e2e/src/support/caller.js';
import { AUTH, http, useGateways } from '../../e2e/src/support/gateways.js';
import { TEXT_FIELD, tool } from '../../e2e/src/support/tools.js';

const start = useGateways();
const SHELLS = ['mcp', 'a2a', 'anp', 'rest'];

const echo = tool({ name: 'echo', effect: 'read' }, (input, ctx) => ({ ...input, by: ctx.caller.id }));
const FOR_OPERATORS = { expose: [{ tools: ['*'], to: ['group:operators'] }] };

const api = ({ adminUrl }, path, options) =>
  http(`${adminUrl}/api/console/${path}`, { key: 'olga', ...options });
const tryCall = (gateway, shell, input = {}, options = {}) =>
  api(gateway, 'try', { body: { tool: 'echo', shell, input }, ...options });

function paste(command, key) {
  const running = promisify(execFile)('sh', { env: { PATH: process.env.PATH, TERCET_KEY: key } });
  running.child.stdin.end(command);
  return running.then(({ stdout }) => stdout);
}

const recordsOfEcho = async ({ adminUrl }, key) =>
  (await http(`${adminUrl}/api/audit?tool=echo`, { key })).body.records;

test('the page is served on the admin listener only, under a policy that allows nothing inline or foreign', async () => {
  const { url, adminUrl } = await start([echo]);
  const { text, headers } = await http(adminUrl);
  const policy = headers.get('content-security-policy');
  expect(policy).toMatch(/default-src 'none'.*frame-ancestors 'none'.*trusted-types 'none'/);
  expect(policy).not.toMatch(/unsafe|\*|:/);

  const assets = [...text.matchAll(/(?:src|href)="(.*?)"/g)].map(([, path]) => new URL(path, adminUrl));
  expect(assets).toHaveLength(3);
  for (const asset of assets) {
    expect(asset.origin).toBe(adminUrl);
    expect((await http(asset)).status).toBe(200);
  }
  for (const missing of [
    `${adminUrl}/assets/..%2F..%2Fcli%2Fsrc%2Fmain.js`,
    url,
    `${url}/api/console/session`,
  ])
    expect((await http(missing, { key: 'olga' })).status).toBe(404);
});

test("all but signing in and one's own things is for operators alone", async () => {
  const gateway = await start([echo], { expose: [{ tools: ['*'], to: ['anyone'] }] });
  for (const path of [
    'overview',
    'directory',
    'agent?agent=a',
    'catalog',
    'catalog/echo',
    'upstreams',
    'explain',
    'try',
  ]) {
    const body = { try: { tool: 'echo', shell: 'anp', input: {} }, explain: { tool: 'echo' } }[path];
    const answers = await Promise.all(
      [null, 'fiona', 'olga'].map((key) => api(gateway, path, { key, body })),
    );
    expect([path, ...answers.map(({ status }) => status)]).toEqual([path, 401, 403, 200]);
  }
});

test('being an operator does not open the assistant', async () => {
  const gateway = await start([], { assistant: { model: { url: 'http://127.0.0.1:9/v1', name: 'unused' } } });
  const body = { message: 'Hi', conversationId: 'a', key: 'a' };
  const offered = async (key) => (await api(gateway, 'session', { key })).body.hasAssistant;
  expect([await offered('alice'), await offered('olga')]).toEqual([true, false]);
  expect((await api(gateway, 'assistant', { body })).body.code).toBe('unknown_tool');
});

test.each(['http://127.0.0.1:1', 'null'])(
  'a request from the origin %s is refused, even with a key',
  async (origin) => {
    const gateway = await start([echo], FOR_OPERATORS);
    const { status, headers } = await tryCall(gateway, 'anp', {}, { headers: { origin } });
    expect([status, headers.get('access-control-allow-origin')]).toEqual([403, null]);
    expect(await recordsOfEcho(gateway, 'olga')).toEqual([]);
  },
);

describe('trying a tool', () => {
  test('goes through the shell as the operator, and its curl repeats the call without holding the key', async () => {
    const key = 'tct_not-to-be-shown';
    const auth = { apiKeys: [{ id: 'olga', key, groups: ['operators'] }] };
    const gateway = await start([echo], { ...FOR_OPERATORS, auth });
    const input = { text: `it's $(echo run) \`echo run\` $HOME` };
    const result = JSON.stringify({ ...input, by: 'key:olga' });
    for (const shell of SHELLS) {
      const { body, text } = await tryCall(gateway, shell, input, { key });
      expect(body.response.body).toContain(result);
      expect(text).not.toContain(key);
      expect(await paste(body.curl, key)).toContain(result);
    }
    const calls = (await recordsOfEcho(gateway, key)).map(({ shell }) => shell);
    expect(calls.reverse()).toEqual(SHELLS.flatMap((shell) => [shell, shell]));
  });

  test.each(SHELLS)(
    'over %s gives a curl that runs a write each time, with an input of any size',
    async (shell) => {
      const texts = [];
      const gateway = await start([tool({ name: 'echo' }, ({ text }) => texts.push(text))], FOR_OPERATORS);
      const text = `%s it's \\n"é"\n`.repeat(15_000);
      const { curl } = (await tryCall(gateway, shell, { text })).body;
      await paste(curl, 'olga');
      await paste(curl, 'olga');
      expect(texts.map((each) => each === text)).toEqual([true, true, true]);
    },
  );

  test("follows and answers only one's own task", async () => {
    const asking = tool({ resumable: true }, (_input, ctx) =>
      ctx.ask('text', { message: '?', schema: TEXT_FIELD }),
    );
    const gateway = await start([asking], { expose: [{ tools: ['*'], to: ['anyone'] }] });
    const { task_id } = await callerOf(gateway, 'alice').call('work');
    const body = { answers: { text: { text: 'yes' } } };
    for (const [key, status] of [
      [null, 401],
      ['olga', 404],
      ['alice', 200],
    ]) {
      expect((await api(gateway, `own-tasks/${task_id}`, { key })).status).toBe(status);
      expect((await api(gateway, `own-tasks/${task_id}/respond`, { key, body })).status).toBe(status);
    }
  });

  test('obeys the whitelist, shell by shell', async () => {
    const gateway = await start([echo], { expose: [{ tools: ['echo'], to: ['key:olga'], via: ['a2a'] }] });
    const answers = await Promise.all(SHELLS.map((shell) => tryCall(gateway, shell)));
    expect(answers.map(({ body }) => body.response.body.includes('"by":'))).toEqual([
      false,
      true,
      false,
      false,
    ]);
  });

  test('takes no address and no other caller from the browser', async () => {
    const gateway = await start([echo], FOR_OPERATORS);
    for (const extra of [{ url: gateway.adminUrl }, { as: 'key:alice' }, { shell: '../metrics' }]) {
      const body = { tool: 'echo', shell: 'anp', input: {}, ...extra };
      expect((await api(gateway, 'try', { body })).status).toBe(400);
    }
  });

  test('from a process without that shell goes to publicUrl, and nowhere if that is not set', async () => {
    const gateway = await start([echo], FOR_OPERATORS, ['anp']);
    expect((await tryCall(gateway, 'mcp')).body.detail).toMatch(/does not run the mcp shell. Set publicUrl/);
    const worker = await start([echo], { publicUrl: gateway.url }, ['worker']);
    expect((await tryCall(worker, 'anp')).body.response.body).toContain('"by":"key:olga"');
  });

  test('is refused to someone whom only a proxy vouches for, as there is no credential to send', async () => {
    const secret = 'a-secret-of-the-proxy';
    const gateway = await start([echo], {
      auth: { ...AUTH, proxy: { from: ['127.0.0.1'], secrets: [secret] } },
      admin: { operators: ['proxy:pat'] },
    });
    const asPat = { key: null, headers: { 'x-forwarded-user': 'pat', 'x-proxy-secret': secret } };
    expect((await api(gateway, 'session', asPat)).body.operator).toBe(true);
    expect((await tryCall(gateway, 'anp', {}, asPat)).body.detail).toMatch(/needs a key or a token/);
  });
});
