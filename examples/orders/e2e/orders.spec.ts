import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { parseEnv, promisify } from 'node:util';
import { SignJWT } from 'jose';
import { describePostgres, freePort, startPostgres } from '#store/fixtures';
import { callerOf } from '../../../apps/e2e/src/support/caller.js';
import { http } from '../../../apps/e2e/src/support/gateways.js';
import { ERAS, useClients } from '../../../apps/e2e/src/support/mcp-clients.js';
import { ROOT } from '../../../apps/e2e/src/support/processes.js';
import { until } from '../../../apps/e2e/src/support/waiting.js';

const EXAMPLE = join(ROOT, 'examples/orders');
const ENV = parseEnv(readFileSync(join(EXAMPLE, '.env.example'), 'utf8'));
const argsOf = (file) => [
  '--import',
  join(ROOT, 'dist/libs/loader/src/register.js'),
  join(EXAMPLE, 'src', file),
];
const connect = useClients();

describePostgres('the orders example', () => {
  let postgres, cwd, env, app, routes, tools, support, finance, otherSupport;
  let output = '';
  const sentToBank = [];
  const bank = createServer(async (request, response) => {
    const count = sentToBank.push({ path: request.url, ...(await json(request)) });
    response.end(JSON.stringify({ id: `charge-${count}` }));
  });

  beforeAll(async () => {
    postgres = await startPostgres();
    const [port, listen] = [await freePort(), await freePort()];
    cwd = mkdtempSync(join(tmpdir(), 'tercet-orders-'));
    copyFileSync(join(EXAMPLE, '.env.example'), join(cwd, '.env'));
    copyFileSync(join(EXAMPLE, 'tercet.yaml'), join(cwd, 'tercet.yaml'));
    env = {
      ...process.env,
      DATABASE_URL: postgres.url,
      PORT: `${port}`,
      LISTEN: `${listen}`,
      ADMIN_LISTEN: '0',
    };
    env.PUBLIC_URL = `http://127.0.0.1:${listen}`;
    await once(bank.listen(0, '127.0.0.1'), 'listening');
    env.BANK_URL = `http://127.0.0.1:${bank.address().port}`;
    app = spawn(process.execPath, argsOf('main.ts'), { cwd, env });
    for (const stream of [app.stdout, app.stderr]) stream.on('data', (chunk) => (output += chunk));

    routes = `http://127.0.0.1:${port}`;
    tools = { url: `http://127.0.0.1:${listen}` };
    await until(async () => app.exitCode !== null || (await http(`${routes}/docs-json`)).body);
    if (app.exitCode !== null) throw new Error(output);
    [support, finance, otherSupport] = [
      ENV.ACME_SUPPORT_KEY,
      ENV.ACME_FINANCE_KEY,
      ENV.GLOBEX_SUPPORT_KEY,
    ].map((key) => callerOf(tools, key));
  });

  afterAll(async () => {
    if (app?.kill('SIGKILL')) await once(app, 'close');
    bank.close();
    await postgres?.stop();
    rmSync(cwd, { recursive: true, force: true });
  });

  const place = (cents) =>
    support.call('place_order', { customer: 'a@example.com', cents, cardToken: 'tok_secret' });

  test.each(ERAS)(
    "an MCP client of %s sees Swagger's descriptions, and an order without its card token",
    async (era) => {
      const client = await connect(era, tools, { key: ENV.ACME_SUPPORT_KEY });
      const { inputSchema, outputSchema } = (await client.listTools()).tools.find(
        ({ name }) => name === 'place_order',
      );
      expect(inputSchema.properties.cents).toMatchObject({
        type: 'integer',
        description: 'In cents.',
        examples: [1250],
      });
      expect(JSON.stringify(outputSchema)).toContain('"enum":["paid","refunded"]');
      expect(JSON.stringify(outputSchema)).not.toContain('cardToken');

      const input = { customer: 'a@example.com', cents: '900', cardToken: 'tok_secret', note: null };
      expect((await client.call('place_order', input)).structuredContent).toEqual({
        id: expect.any(Number),
        customer: 'a@example.com',
        cents: 900,
        refundedCents: 0,
        status: 'paid',
        note: null,
        placedAt: expect.stringMatching(/^\d{4}-.*Z$/),
      });
    },
  );

  test('a route and a tool give the same order, and the route still needs its own token', async () => {
    const order = await place(500);
    const token = await new SignJWT({ sub: 'clerk', roles: [], tenant: 'acme' })
      .setProtectedHeader({ alg: 'HS256' })
      .sign(Buffer.from(ENV.JWT_SECRET));
    expect((await http(`${routes}/orders/${order.id}`, { key: token })).body).toEqual(order);
    expect(await support.call('get_order', { id: order.id })).toEqual(order);
    expect((await http(`${routes}/orders/${order.id}`, { key: ENV.ACME_SUPPORT_KEY })).status).toBe(401);
  });

  test("the roles guard keeps finance from refunding, and the service's exceptions reach the caller", async () => {
    const { id } = await place(500);
    expect((await finance.call('refund_order', { id, cents: 100 })).error.code).toBe('forbidden');
    expect(await support.call('refund_order', { id, cents: 400 })).toMatchObject({ refundedCents: 400 });
    expect((await support.call('refund_order', { id, cents: 400 })).error).toEqual({
      code: 'tool_error',
      message: `Only 100 cents of order ${id} are left to refund`,
    });
  });

  test("one tenant finds none of another's orders", async () => {
    const { id } = await place(500);
    expect((await otherSupport.call('get_order', { id })).error.message).toBe(`Order ${id} not found`);
    expect(await otherSupport.call('list_orders')).toEqual([]);
    expect(await support.call('list_orders', { status: 'paid' })).toContainEqual(
      expect.objectContaining({ id }),
    );
  });

  async function pay() {
    const { task_id } = await support.call('pay_order', {
      customer: 'a@example.com',
      cents: 700,
      cardToken: 'tok_secret',
    });
    await until(async () => (await support.call('task_get', { task_id })).waiting?.name === 'settlement');
    return { task_id, webhook: sentToBank.at(-1).webhook };
  }

  test("a payment waits for the bank's webhook, which must be valid and may come twice", async () => {
    const { task_id, webhook } = await pay();
    const post = async (status) => (await http(webhook, { body: { status } })).status;
    expect([await post('maybe'), await post('settled'), await post('settled')]).toEqual([400, 204, 204]);
    expect((await support.final(task_id)).result).toMatchObject({ cents: 700, status: 'paid' });
  });

  test('a payment that is canceled takes no webhook', async () => {
    const { task_id, webhook } = await pay();
    await support.call('task_cancel', { task_id });
    expect((await http(webhook, { body: { status: 'settled' } })).status).toBe(409);
  });

  test("an export is a link to a CSV of the caller's own tenant", async () => {
    const { id } = await support.call('place_order', {
      customer: 'a@example.com',
      cents: 5,
      cardToken: 'tok_secret',
      note: '="a",b',
    });
    async function exportFor(caller) {
      const answer = await caller.call('export_orders');
      const { content } = answer.task_id ? (await caller.final(answer.task_id)).result : answer;
      return (await http(content[0].uri)).text;
    }
    const header = '"id","customer","cents","refundedCents","status","note"\r\n';
    expect(await exportFor(support)).toContain(`${id},"a@example.com",5,0,"paid","'=""a"",b"\r\n`);
    expect(await exportFor(otherSupport)).toBe(header);
  });

  test('the seed script runs beside the application, and places its order once', async () => {
    const seed = () => promisify(execFile)(process.execPath, argsOf('seed.ts'), { cwd, env });
    const placed = [await seed(), await seed()].map(({ stdout }) => /^Order \d+ is paid\.$/m.exec(stdout)[0]);
    expect(placed[1]).toBe(placed[0]);
  });

  test("it logs through the application's logger, warns of nothing, and stops on SIGTERM", async () => {
    app.kill('SIGTERM');
    await once(app, 'close');
    expect(output).toMatch(/\[Tercet\].*\s*.*Ready\.[^]*\[Tercet\].*Stopping\./);
    expect(output).not.toMatch(/warn|tok_secret/i);
  });
});
