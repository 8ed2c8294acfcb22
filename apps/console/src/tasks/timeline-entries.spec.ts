import { timelineEntries } from './timeline-entries.js';

const at = '2026-03-01T09:00:00.000Z';
const titlesAfter = (...states) =>
  timelineEntries({
    created_at: at,
    log: states.map((text) => ({ type: 'state', at, state: text.split(':')[0], reason: text.split(':')[1] })),
  }).map(({ title }) => title);

test('a crash is named, and uses up no attempt as an error does', () => {
  expect(
    titlesAfter('running', 'queued:crash', 'running', 'queued:error', 'running', 'failed:crash'),
  ).toEqual([
    ...['Running, attempt 1', 'Crashed', 'Queued'],
    ...['Running again, still attempt 1', 'Threw an error', 'Queued'],
    ...['Running, attempt 2', 'Crashed', 'Failed'],
  ]);
});
