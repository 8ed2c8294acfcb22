import type { TestEvent } from 'node:test/reporters';
import { relative } from 'node:path';

interface Outcome {
  readonly name: string;
  readonly file?: string;
  readonly verdict: 'pass' | 'fail' | 'skip';
  readonly error?: string;
}

/**
 * One JSON object for the whole run. What the tests themselves print goes to stderr.
 * https://nodejs.org/api/test.html#custom-reporters
 */
export default async function* report(events: AsyncIterable<TestEvent>): AsyncGenerator<string> {
  const tests: Outcome[] = [];
  for await (const { type, data } of events) {
    if (type === 'test:stdout' || type === 'test:stderr') process.stderr.write(data.message);
    if (type !== 'test:pass' && type !== 'test:fail') continue;
    const failure = type === 'test:fail' ? data.details.error : undefined;
    // A suite counts only for a failure of its own, such as that of a hook.
    const { failureType = 'subtestsFailed' } = (failure ?? {}) as { failureType?: string };
    if (data.details.type === 'suite' && failureType === 'subtestsFailed') continue;
    tests.push({
      name: data.name,
      file: data.file && relative('.', data.file),
      verdict: (data.skip ?? data.todo) ? 'skip' : failure ? 'fail' : 'pass',
      error: failure?.message,
    });
  }
  yield `${JSON.stringify({ ok: tests.every(({ verdict }) => verdict !== 'fail'), tests }, null, 2)}\n`;
}
