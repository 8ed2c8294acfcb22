import { outcomeOf } from './trial-outcome.js';

const handle = { task_id: 'a', state: 'queued', poll_after_ms: 1000 };
const a2aTask = (state) => ({ result: { task: { id: 'a', status: { state: `TASK_STATE_${state}` } } } });

test.each([
  ['Task', 'anp', 200, { result: handle }],
  ['Task', 'mcp', 200, { result: { structuredContent: handle } }],
  ['Task', 'mcp', 200, { error: { data: handle } }],
  ['Task', 'a2a', 200, a2aTask('WORKING')],
  ['Task', 'rest', 202, handle],
  ['Error', 'a2a', 200, a2aTask('FAILED')],
  ['Error', 'mcp', 200, { result: { isError: true } }],
  ['Error', 'rest', 422, { code: 'tool_error' }],
  ['Result', 'a2a', 200, a2aTask('COMPLETED')],
  ['Result', 'anp', 200, { result: { task_id: 'a', title: 'Buy milk' } }],
  ['Result', 'anp', 200, { result: { isError: true } }],
  ['Result', 'anp', 200, a2aTask('FAILED')],
  ['Result', 'anp', 200, { result: null }],
  ['Result', 'mcp', 200, { result: { structuredContent: { task_id: 'a' } } }],
  ['Result', 'rest', 200, { error: 'none', ...handle }],
])('it says "%s" of the answer of %s, %d %j', (label, shell, status, body) => {
  const outcome = outcomeOf(shell, { status, body: JSON.stringify(body) });
  expect([outcome.label, outcome.taskId]).toEqual([label, label === 'Task' ? 'a' : undefined]);
});
