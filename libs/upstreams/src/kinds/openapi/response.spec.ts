import { resultOf } from './response.js';

test.each([
  ['text/plain; charset=ISO-8859-1', 'latin1'],
  ['text/csv;charset="utf-16le"', 'utf16le'],
  ['text/plain', 'utf8'],
  ['text/plain; charset=none', 'utf8'],
])('an answer in %s is read as %s', (type, encoding) => {
  const reply = { status: 200, headers: { 'content-type': type }, body: Buffer.from('Größe', encoding) };
  expect(resultOf(reply).value).toBe('Größe');
});
