import { readFileSync } from 'node:fs';
import { ERROR_CODES } from './errors.js';

test('docs/errors.md explains exactly the codes that exist', () => {
  const page = readFileSync(new URL('../../../docs/errors.md', import.meta.url), 'utf8');
  const documented = [...page.matchAll(/^\| `(\w+)` /gm)].map(([, code]) => code);
  expect(documented.sort()).toEqual([...ERROR_CODES].sort());
});
