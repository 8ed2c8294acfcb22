// Too slow for `npm test`, so it runs as `npm run check:guides`.
import { Client } from 'pg';
import { describePostgres, startPostgres } from '#store/fixtures';
import { useGuides } from '../../../apps/e2e/src/support/guides.js';

describePostgres('the guides that run the orders example', () => {
  const open = useGuides();
  let postgres;
  beforeAll(async () => (postgres = await startPostgres()));
  afterAll(() => postgres?.stop());

  async function emptyDatabase(name) {
    const client = new Client(postgres.url);
    await client.connect();
    await client.query(`CREATE DATABASE "${name}"`);
    await client.end();
    return new URL(name, postgres.url).href;
  }

  test.each(['nest', 'tenants-and-approvals', 'long-job', 'production'])(
    '%s does what it shows',
    async (name) => {
      const env = { DATABASE_URL: await emptyDatabase(name) };
      await open(`${name}.md`, 'orders', env, { askAgain: /task_get|tasks show|audit|metrics/ }).follow();
    },
    180_000,
  );
});
