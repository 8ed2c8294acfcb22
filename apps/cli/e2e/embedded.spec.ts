import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '#store/fixtures';
import { ROOT, useProcesses } from '../../e2e/src/support/processes.js';
import { until } from '../../e2e/src/support/waiting.js';

const { project, run } = useProcesses();

const appModule = (tercet) => `
  import { Module } from '@nestjs/common';
  import { ConfigModule, ConfigService } from '@nestjs/config';
  import { TercetModule } from 'tercet';
  import { OrdersModule } from '@app/orders';

  const load = [() => ({ team: 'support' })];

  @Module({ imports: [ConfigModule.forRoot({ isGlobal: true, load }), OrdersModule, ${tercet}] })
  export class AppModule {}`;

const ORDERS = `
  import { appendFileSync } from 'node:fs';
  import { Inject, Injectable, Module } from '@nestjs/common';
  import { defineTool, Tool } from 'tercet';

  @Injectable()
  class Orders {
    constructor(@Inject('DATABASE') private readonly database: { orders: number }) {}

    @Tool({ name: 'orders_count', description: 'Counts.', effect: 'read' })
    count() {
      return { count: this.database.orders };
    }
  }

  const connect = () => (appendFileSync('connections', '+'), { orders: 2 });

  @Module({
    providers: [
      Orders,
      { provide: 'APP_GUARD', useFactory: () => ({ canActivate: () => true }) },
      { provide: 'DATABASE', useFactory: connect },
      { provide: 'PURGE', useFactory: () => defineTool({ name: 'orders_purge', description: 'Purges.' }, () => 0) },
    ],
  })
  export class OrdersModule {}`;

function application(tercet, files = {}, type = 'commonjs') {
  const cwd = project({
    'package.json': JSON.stringify({ type, dependencies: { '@nestjs/core': '*' } }),
    'tsconfig.json': JSON.stringify({ compilerOptions: { paths: { '@app/*': ['./libs/*/src'] } } }),
    'src/app.module.ts': appModule(tercet),
    'libs/orders/src/index.ts': ORDERS,
    ...files,
  });
  symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
  return cwd;
}

const expose = [{ tools: ['orders_*'], to: ['group:support'] }];
const toolsOf = ({ stdout }) => JSON.parse(stdout).tools.map(({ name }) => name);

test.each(['commonjs', 'module'])(
  'the tools of a %s application are read with no connection to its database',
  async (type) => {
    const cwd = application(
      `TercetModule.forRoot({ config: 'config/agent.yaml' })`,
      { 'config/agent.yaml': { name: '${AGENT}', expose }, '.env': 'AGENT=orders' },
      type,
    );
    expect(toolsOf(await run(['tools', '--json'], { cwd }))).toEqual(['orders_count', 'orders_purge']);
    expect((await run(['lock'], { cwd })).stdout).toContain('Wrote config/tercet.lock.yaml');
    expect(existsSync(join(cwd, 'connections'))).toBe(false);
  },
);

test('a mistake in the settings of forRoot is an error in one line', async () => {
  const cwd = application('TercetModule.forRoot({})', { 'tercet.yaml': 'name: ${NEVER_SET}' });
  expect(await run(['lock', '--check'], { cwd })).toEqual({
    code: 1,
    stdout: '',
    stderr: 'tercet.yaml:1: the environment variable NEVER_SET is not set.\n',
  });
});

test('forRootAsync gets its settings from ConfigService, and nothing else is built', async () => {
  const cwd = application(`TercetModule.forRootAsync({
    inject: [ConfigService],
    useFactory: (config) => ({ config: { expose: [{ tools: ['orders_*'], to: ['group:' + config.get('team')] }] } }),
  })`);
  expect((await run(['explain', 'group:support', 'orders_count'], { cwd })).code).toBe(0);
  expect(existsSync(join(cwd, 'connections'))).toBe(false);
});

test('--app names a root module elsewhere, and says when it embeds no Tercet', async () => {
  const cwd = application('TercetModule.forRoot({ globalEnhancers: true })', { 'tercet.yaml': { expose } });
  renameSync(join(cwd, 'src/app.module.ts'), join(cwd, 'root.ts'));
  expect((await run(['explain', 'group:support', 'orders_count', '--app', 'root.ts'], { cwd })).code).toBe(0);
  expect(await run(['tools', '--app', 'libs/orders/src/index.ts'], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('exports no Nest module that imports TercetModule'),
  });
});

test("with Swagger's plugin, lock asks for the build, and so does an error in the sources' schemas", async () => {
  const cwd = application('TercetModule.forRoot({})', {
    'tercet.yaml': { expose: [{ ...expose[0], when: 'input.listedByPlugin' }] },
    'nest-cli.json': JSON.stringify({ compilerOptions: { plugins: ['@nestjs/swagger'] } }),
  });
  const [lock, tools] = await Promise.all([run(['lock'], { cwd }), run(['tools'], { cwd })]);
  expect(lock).toMatchObject({ code: 1, stderr: expect.stringMatching(/^nest-cli.json .* --app dist/) });
  expect(tools.stderr).toMatch(/listedByPlugin.*--app dist/s);
});

test('the doctor calls the running application, and starts no second one', async () => {
  const settings = {
    listen: await freePort(),
    admin: { listen: 0 },
    auth: { apiKeys: [{ id: 'bot', key: 'a-key-that-is-long-enough', groups: ['support'] }] },
    expose,
  };
  const main = `
    import { NestFactory } from '@nestjs/core';
    import { AppModule } from './app.module.js';
    await (await NestFactory.create(AppModule)).listen(0, '127.0.0.1');
    console.log('Listening.');`;
  const cwd = application(
    'TercetModule.forRoot({ globalEnhancers: true })',
    { 'tercet.yaml': settings, 'src/main.ts': main },
    'module',
  );
  const register = join(ROOT, 'dist/libs/loader/src/register.js');
  const server = spawn(process.execPath, ['--import', register, 'src/main.ts'], { cwd });
  let printed = '';
  server.stdout.on('data', (text) => (printed += text));
  try {
    await until(() => printed.includes('Listening.'));
    renameSync(join(cwd, 'connections'), join(cwd, 'first-connection'));
    const { stdout } = await run(['doctor', '--json', '--key', settings.auth.apiKeys[0].key], { cwd });
    expect(JSON.parse(stdout)).toMatchObject({
      ok: true,
      layers: expect.arrayContaining([
        { layer: 'mcp', verdict: 'ok', text: expect.stringContaining('orders_count answered') },
      ]),
    });
    expect(existsSync(join(cwd, 'connections'))).toBe(false);
  } finally {
    if (server.kill('SIGKILL')) await once(server, 'exit');
  }
});

test("tasks are assigned to a tenant under the application's own settings", async () => {
  const auth = { apiKeys: [{ id: 'bot', key: 'bot', tenant: 'acme' }] };
  const cwd = application(`TercetModule.forRoot({ config: ${JSON.stringify({ auth, store: 'own.db' })} })`);
  expect(await run(['tasks', 'assign', 'acme'], { cwd })).toMatchObject({ code: 0, stderr: '' });
  expect(['own.db', 'connections'].map((file) => existsSync(join(cwd, file)))).toEqual([true, false]);
});
