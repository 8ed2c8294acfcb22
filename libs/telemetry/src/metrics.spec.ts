import { expect, test } from '@jest/globals';
import { Metrics } from './metrics.js';

test('a scrape counts each call once, however often it is read', async () => {
  const metrics = new Metrics();
  for (const outcome of ['ok', 'ok', 'tool_error'])
    metrics.observe({ event: 'call', tool: 'refund', shell: 'mcp', outcome, durationMs: 2 });
  await metrics.render();

  expect((await metrics.render()).split('\n')).toEqual(
    expect.arrayContaining([
      'tercet_tool_calls_total{tool="refund",protocol="mcp",outcome="ok"} 2',
      'tercet_tool_calls_total{tool="refund",protocol="mcp",outcome="tool_error"} 1',
      'tercet_tool_call_duration_seconds_bucket{le="0.001",tool="refund",protocol="mcp"} 0',
      'tercet_tool_call_duration_seconds_bucket{le="0.005",tool="refund",protocol="mcp"} 3',
      'tercet_tool_call_duration_seconds_bucket{le="+Inf",tool="refund",protocol="mcp"} 3',
      'tercet_tool_call_duration_seconds_sum{tool="refund",protocol="mcp"} 0.006',
      'tercet_tool_call_duration_seconds_count{tool="refund",protocol="mcp"} 3',
    ]),
  );
});

test('a reading appears only in the scrape that it was taken for', async () => {
  const metrics = new Metrics();
  const reading = { name: 'tercet_tasks', help: 'Tasks.', label: 'state', value: { queued: 0, running: 2 } };
  expect(await metrics.render([reading])).toContain(
    '# TYPE tercet_tasks gauge\ntercet_tasks{state="queued"} 0\ntercet_tasks{state="running"} 2\n',
  );
  expect(await metrics.render()).not.toContain('tercet_tasks{');
});
