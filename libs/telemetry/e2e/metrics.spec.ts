import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { ToolError } from 'tercet';
import { describeRedis, startRedis } from '#store/fixtures';
import { callerOf } from '../../../apps/e2e/src/support/caller.js';
import { bearer, http, useGateways } from '../../../apps/e2e/src/support/gateways.js';
import { ROOT } from '../../../apps/e2e/src/support/processes.js';
import { aborted, tool } from '../../../apps/e2e/src/support/tools.js';
import { until } from '../../../apps/e2e/src/support/waiting.js';
import { useServers } from './fixtures/servers.js';

const start = useGateways();
const serve = useServers();

const scrape = async ({ adminUrl }) => (await http(`${adminUrl}/metrics`)).text;

/** Each of Tercet's own series, with its value. */
async function series(gateway) {
  const lines = (await scrape(gateway)).matchAll(/^tercet_(.*) (.*)$/gm);
  return Object.fromEntries([...lines].map(([, name, value]) => [name, Number(value)]));
}

test("a tool's error is not a success, and nothing that a caller chose becomes a label", async () => {
  const work = tool({}, ({ fail }) => {
    if (fail) throw new ToolError('No.');
    return 'done';
  });
  const gateway = await start([work], {}, ['anp']);
  const alice = callerOf(gateway, 'alice');
  await Promise.all([alice.call('work'), alice.call('work', { fail: true }), alice.call('chosen')]);
  await Promise.all([
    callerOf(gateway, 'chosen').send('work'),
    http(`${gateway.url}/chosen`, { key: 'alice' }),
  ]);

  expect(await series(gateway)).toMatchObject({
    'tool_calls_total{tool="work",protocol="anp",outcome="ok"}': 1,
    'tool_calls_total{tool="work",protocol="anp",outcome="tool_error"}': 1,
    'tool_calls_total{tool="(unknown)",protocol="anp",outcome="unknown_tool"}': 1,
    'tool_call_duration_seconds_count{tool="work",protocol="anp"}': 2,
    'refusals_total{protocol="anp",reason="unauthenticated"}': 1,
    'refusals_total{protocol="http",reason="not_found"}': 1,
  });
  expect(await scrape(gateway)).not.toMatch(/chosen|alice/);
});

test('tasks are counted by state as they wait, run and end, along with the streams that watch them', async () => {
  const work = tool({ slow: true, effect: 'read', concurrency: 1 }, (_, ctx) => aborted(ctx));
  const gateway = await start([work], {}, ['a2a', 'anp', 'worker']);
  const alice = callerOf(gateway, 'alice');
  const { task_id } = await alice.call('work');
  await alice.reaches(task_id, 'running');
  await alice.call('work');
  const stream = await fetch(`${gateway.url}/a2a/tasks/${task_id}:subscribe`, {
    method: 'POST',
    headers: { authorization: 'Bearer alice' },
  });

  await until(async () => (await series(gateway)).queue_age_seconds > 0);
  expect(await series(gateway)).toMatchObject({
    'tasks{state="queued"}': 1,
    'tasks{state="running"}': 1,
    'processes{part="worker"}': 1,
    'processes{part="mcp"}': 0,
    open_streams: 1,
  });

  await alice.call('task_cancel', { task_id });
  await stream.text();
  await until(async () => (await series(gateway)).open_streams === 0);
  expect(await series(gateway)).toMatchObject({
    'tasks{state="canceled"}': 1,
    'task_actions_total{action="canceled"}': 1,
    'tasks_finished_total{tool="work",outcome="canceled"}': 1,
    'task_duration_seconds_count{tool="work"}': 1,
  });
});

test('an upstream that cannot be listed is down', async () => {
  const broken = await serve((_request, _body, response) => response.writeHead(500).end());
  const working = await start([tool({}, () => 'done')], {}, ['mcp']);
  const upstreams = {
    broken: { mcp: broken },
    working: { mcp: `${working.url}/mcp`, headers: bearer('bob') },
  };
  const gateway = await start([], { upstreams }, ['worker']);
  await until(async () => (await series(gateway))['upstream_up{upstream="working"}'] === 1);
  expect(await series(gateway)).toMatchObject({ 'upstream_up{upstream="broken"}': 0 });
});

test('a REST upstream is down while it fails every call, and a bad request is no failure', async () => {
  const baseUrl = await serve(({ url }, _body, response) =>
    response.writeHead(Number(url.slice(1))).end('hunter2'),
  );
  const api = { openapi: '3.0.3', paths: { '/{status}': { get: { operationId: 'get' } } } };
  const openapi = await serve((_request, _body, response) => response.end(JSON.stringify(api)));
  const gateway = await start([], { upstreams: { crm: { openapi, baseUrl } } }, ['anp']);
  await until(async () => (await series(gateway))['upstream_up{upstream="crm"}'] === 1);
  const after = async (...statuses) => {
    for (const status of statuses) await callerOf(gateway, 'alice').call('crm_get', { status });
    const read = await series(gateway);
    return ['up', 'calls_total', 'failed_calls_total'].map(
      (name) => read[`upstream_${name}{upstream="crm"}`],
    );
  };
  expect(await after('404', '404', '404', '400', '422')).toEqual([1, 5, 0]);
  expect(await after('500', '401', '500', '401')).toEqual([1, 9, 4]);
  expect(await after('401')).toEqual([0, 10, 5]);
  expect(await after('200')).toEqual([1, 11, 5]);
  expect(gateway.logs.filter(({ level }) => level === 'warn')).toMatchObject([
    { upstream: 'crm', reason: 'It answered with status 401.' },
  ]);
});

test('the manual lists exactly the metrics that there are', async () => {
  const served = (await scrape(await start([], { expose: [] }, ['worker']))).match(
    /(?<=^# TYPE )tercet_\w+/gm,
  );
  const listed = readFileSync(join(ROOT, 'docs/reference/monitoring.md'), 'utf8').match(
    /(?<=^\| `)tercet_\w+/gm,
  );
  expect(listed.sort()).toEqual(served.sort());
});

describeRedis('while the store is down', () => {
  test('a scrape says so, keeps its counters, and leaves out what it cannot know', async () => {
    const redis = await startRedis();
    try {
      const gateway = await start([tool({}, () => 'done')], { store: redis.url }, ['anp']);
      await callerOf(gateway, 'alice').call('work');
      expect(await series(gateway)).toMatchObject({ store_up: 1, 'tasks{state="queued"}': 0 });

      await redis.kill();
      const during = await series(gateway);
      expect(during).toMatchObject({
        store_up: 0,
        'tool_calls_total{tool="work",protocol="anp",outcome="ok"}': 1,
      });
      expect(Object.keys(during).filter((name) => /^(?:tasks\{|queue|processes)/.test(name))).toEqual([]);
    } finally {
      await redis.stop();
    }
  });
});
