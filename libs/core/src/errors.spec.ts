import { readFileSync } from 'node:fs';
import { ERROR_CODES, TercetError, ToolError } from './errors.js';

test('docs/reference/errors.md explains exactly the codes that exist', () => {
  const page = readFileSync(new URL('../../../docs/reference/errors.md', import.meta.url), 'utf8');
  const documented = [...page.matchAll(/^\| `(\w+)` /gm)].map(([, code]) => code);
  expect(documented.sort()).toEqual([...ERROR_CODES].sort());
});

test('a refusal has no stack, and the errors made after it have theirs', () => {
  const errors = [new TercetError('rate_limited', 'No.'), new ToolError('No.'), new Error('No.')];
  expect(errors.map(({ stack }) => stack.includes('errors.spec.ts'))).toEqual([false, true, true]);
});
