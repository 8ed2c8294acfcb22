import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { callerOf } from '../../../apps/e2e/src/support/caller.js';
import { useGateways } from '../../../apps/e2e/src/support/gateways.js';
import { useProcesses } from '../../../apps/e2e/src/support/processes.js';
import { whoami } from '../../../apps/e2e/src/support/issuer.js';

const { project, run, serve } = useProcesses();
const start = useGateways();

const TOOLS = `
  import { Tool, Toolset } from 'tercet';
  const input = { type: 'object', properties: { id: { type: 'string', maxLength: 20 } } };

  @Toolset()
  export class Billing {
    constructor() { console.log('A banner.'); setInterval(() => undefined, 1000); }
    onModuleInit() { console.error('Connected.'); }
    @Tool({ name: 'order', description: 'Reads an order.', effect: 'read', input }) order() {}
    @Tool({ name: 'refund', description: 'Pays back.', input, uses: ['ledger'] }) refund() {}
    @Tool({ name: 'ledger', description: 'Books.' }) ledger() {}
    @Tool({ name: 'payroll', description: 'Is internal.' }) payroll() {}
  }`;

const CONFIG = `modules: [./tools.ts]
auth:
  apiKeys: [{ id: bot, key: a-secret-key, groups: [support] }]
  jwt: [{ id: corp, issuer: 'https://login.example.com', groups: [support], claims: { keep: [region] } }]
expose:
  - { tools: [order], to: [group:support, group:root], advertise: true, rateLimit: 100/s }
  - { tools: [refund], to: [key:bot], via: [mcp], approvers: [group:finance] }
`;

function open() {
  const cwd = project({ 'tools.ts': TOOLS, 'tercet.yaml': CONFIG });
  const tercet = async (line) => {
    const result = await run(line.split(' '), { cwd });
    return line.includes('--json') ? { ...result, ...JSON.parse(result.stdout) } : result;
  };
  const edit = (name, change) =>
    writeFileSync(join(cwd, name), change(readFileSync(join(cwd, name), 'utf8')));
  return { cwd, tercet, edit };
}

test('tercet keys new prints a key, and an entry that admits it without holding it', async () => {
  const { stdout } = await run(['keys', 'new', '007', '--group', 'staff', '--group', 'a: b']);
  const [key] = /tct_\S{32}/.exec(stdout);
  const [entry] = /- \{.*\}/.exec(stdout);
  expect(entry).not.toContain(key);
  const gateway = await start([whoami], { auth: { apiKeys: parse(entry) } }, ['anp']);
  expect(await callerOf(gateway, key).call('whoami')).toEqual({
    id: 'key:007',
    groups: ['staff', 'a: b'],
    scopes: [],
    claims: {},
  });
  expect(JSON.parse((await run(['keys', 'new', '--json'])).stdout).key).not.toBe(key);
  expect(await run(['keys', 'new', 'no spaces'])).toMatchObject({ code: 1, stdout: '' });
});

describe('tercet explain', () => {
  test('names the rule behind each verdict, and opens no store and runs no hook', async () => {
    const { tercet, cwd } = open();
    const { code, stdout, stderr } = await tercet('explain key:bot refund');
    expect(stdout).toMatch(
      /^key:bot \(group:support\) calling refund:\n\n +mcp +allowed +tercet\.yaml:7 names key:bot\n/,
    );
    expect(stdout).toMatch(/a2a +denied +tercet\.yaml:7 is only for mcp\n/);
    expect(stdout).toContain('held until group:finance approves');
    expect([code, stderr, existsSync(join(cwd, '.tercet'))]).toEqual([0, 'A banner.\n', false]);
  });

  test('exits with 2 for a denial, and says where a tool is reached through another', async () => {
    const { code, shells, through } = await open().tercet('explain key:bot ledger --json');
    expect([code, shells[0], through]).toEqual([
      2,
      { shell: 'mcp', listed: false, allowed: false, advertised: false, reason: 'no rule names the tool' },
      ['refund'],
    ]);
  });

  test('explains each key of a rotation whose rights differ, and allows what any of them may', async () => {
    const { tercet, edit } = open();
    edit('tercet.yaml', (text) =>
      text.replace('groups: [support] }]', 'groups: [support] }, { id: bot, key: a-new-key }]'),
    );
    const { code, allowed, otherKeys } = await tercet('explain key:bot order --json');
    expect([code, allowed, otherKeys]).toMatchObject([0, false, [{ allowed: true, key: 'tercet.yaml:3' }]]);
  });

  test('believes of a token only what its issuer may assert', async () => {
    const explained = await open().tercet('explain jwt:corp/ann order --group root --group support --json');
    expect(explained).toMatchObject({
      code: 0,
      rules: [{ matches: ['group:support'] }],
      rateLimits: ['100/s'],
    });
  });

  test('shows the value of each condition, and the approvals of a tool that is used', async () => {
    const { tercet, edit } = open();
    edit('tercet.yaml', (text) =>
      text.replace(
        /.*\[refund\].*/,
        `  - { tools: [refund], to: [group:support], when: input.id.startsWith(caller.claims.region) }
  - { tools: [refund], to: [group:support], when: input.id == "eu-9", approvers: [group:finance] }
  - { tools: [ledger], to: [group:root], approvers: [group:audit] }`,
      ),
    );
    const ann = 'explain jwt:corp/ann refund --group support --claim region=eu';
    const [unknown, held, denied] = await Promise.all(
      ['', ' --input {"id":"eu-9"}', ' --input {"id":"us-1"}'].map((input) => tercet(ann + input)),
    );
    expect([unknown.code, held.code, denied.code]).toEqual([0, 0, 2]);
    expect(unknown.stdout).toMatch(
      /mcp +depends .*held until group:finance approves, if input\.id == "eu-9"/s,
    );
    expect(unknown.stdout).toContain('It can call ledger, which is held until group:audit approves.');
    expect(held.stdout).toMatch(
      /tercet\.yaml:8 +true +input\.id == "eu-9"\n\nThis call is held until group:finance/,
    );
    expect(denied.stdout).toMatch(/mcp +denied +tercet\.yaml:7 has a condition that is false/);
  });

  test('exits with 1 for a name that does not exist', async () => {
    const { code, stderr } = await open().tercet('explain key:bot refnd');
    expect([code, stderr]).toEqual([
      1,
      expect.stringContaining('There is no tool "refnd". Did you mean "refund"?'),
    ]);
  });
});

describe('tercet lock', () => {
  test('writes what is exposed and nothing else, and its check marks what has changed since', async () => {
    const { tercet, edit, cwd } = open();
    expect(await tercet('lock --check')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Write it with'),
    });
    expect((await tercet('lock')).code).toBe(0);
    const read = () => readFileSync(join(cwd, 'tercet.lock.yaml'), 'utf8');
    const written = read();
    expect(parse(written).tools).toMatchObject([
      { name: 'ledger', access: [] },
      {
        name: 'order',
        advertised: expect.arrayContaining(['a2a']),
        input: { properties: { id: { maxLength: 20 } } },
      },
      {
        name: 'refund',
        access: [{ to: 'key:bot', via: ['mcp'], approvers: ['group:finance'] }],
        uses: ['ledger'],
      },
    ]);
    expect(written).not.toMatch(/payroll|a-secret-key/);
    expect(await tercet('lock --check --json')).toMatchObject({ code: 0, changes: [] });

    edit('tercet.yaml', (text) => text.replace('[order]', '[order, pay*]'));
    edit('tools.ts', (text) => text.replace('20', '10'));
    const { code, stdout } = await tercet('lock --check');
    expect(stdout).toMatch(/^WIDENED +payroll +now advertised on a2a, anp/m);
    expect(stdout).toMatch(/^BREAKING +order +input\.id: maxLength was 20, and is now 10$/m);
    expect([code, read()]).toEqual([2, written]);
  });

  test("with --url compares a deployment's public cards, and needs nothing but the lock file", async () => {
    const { tercet, edit, cwd } = open();
    const [{ url, adminUrl }] = await Promise.all([serve(cwd), tercet('lock')]);
    edit('tercet.yaml', () => 'secrets: ["${NOT_SET_IN_CI}"]');
    expect(await tercet(`lock --check --url ${url} --json`)).toMatchObject({ code: 0, changes: [] });

    const advertise = (change) =>
      edit('tercet.lock.yaml', (text) => {
        const lock = parse(text);
        change(Object.fromEntries(lock.tools.map((tool) => [tool.name, tool])));
        return stringify(lock);
      });
    advertise(({ order, refund }) => {
      Object.assign(order, {
        advertised: ['a2a', 'rest'],
        input: { ...order.input, properties: { id: { type: 'string' } } },
      });
      refund.advertised = ['anp', 'rest'];
    });
    const { code, changes } = await tercet(`lock --url ${url} --json`);
    expect([code, ...changes.map((change) => Object.values(change).join(' '))]).toEqual([
      2,
      'order breaking on the a2a card: input.id: maxLength was absent, and is now 20',
      'order widened on the anp card: named, though the lock does not advertise it',
      'refund breaking on the anp card: missing',
      'refund breaking on the rest card: missing',
    ]);
    expect(await tercet(`lock --url ${adminUrl}`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('There is no card'),
    });
  });
});
