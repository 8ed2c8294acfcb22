import { jest } from '@jest/globals';
import { RemoteError, TransportError } from '../errors.js';
import { followTask } from './follow-task.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

const down = new TransportError('Down.', false);

/** Follows a task whose reads give these states or throw these errors, on a clock that only the pauses move. */
function follow(reads, options = {}) {
  const pauses = [];
  const result = followTask('running', {
    isPending: (state) => state === 'running',
    get: async () => (reads[0] instanceof Error ? Promise.reject(reads.shift()) : reads.shift()),
    sleep: async (ms) => (pauses.push(ms), jest.advanceTimersByTime(ms)),
    ...options,
  });
  return Object.assign(result, { pauses });
}

test.each([
  [150, [25, 50, 100, 150, 150]],
  [0, [25, 25, 25, 25, 25]],
])('the pauses double up to an interval of %d ms, and never vanish', async (interval, pauses) => {
  const following = follow([...Array(4).fill('running'), 'completed'], { pollMs: () => interval });
  expect([await following, following.pauses]).toEqual(['completed', pauses]);
});

test('a server cannot ask for a pause of more than 30 s', async () => {
  const following = follow([...Array(20).fill('running'), 'completed'], { pollMs: () => 86_400_000 });
  await following;
  expect(following.pauses.at(-1)).toBe(30_000);
});

test('a task that does not change is polled ever less often, until it changes', async () => {
  const reads = [...Array(200).fill('running'), 'halfway', 'completed'];
  const following = follow(reads, { isPending: (state) => state !== 'completed' });
  await following;
  expect([following.pauses[20], ...following.pauses.slice(-2)]).toEqual([1000, 30_000, 1000]);
});

test('an outage is waited out for as long as is allowed, counted from the last answer', async () => {
  const options = { pollMs: () => 25, maxOutageMs: 75 };
  expect(await follow([down, down, 'running', down, down, 'completed'], options)).toBe('completed');
  await expect(follow([down, down, down, 'completed'], options)).rejects.toBe(down);
  await expect(follow([down, 'completed'])).rejects.toBe(down);
});

test('an error that the server answers with ends the wait at once', async () => {
  const unknown = new RemoteError('No such task.');
  await expect(follow([unknown, 'completed'], { maxOutageMs: Infinity })).rejects.toBe(unknown);
});
