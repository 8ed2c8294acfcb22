import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { UriTemplate } from './uri-template.js';

test('matching undoes the expansion of any values', () => {
  const value = fc.string({ unit: 'grapheme', minLength: 1, maxLength: 12 });
  const template = new UriTemplate('repo://{owner}/{+path}/at/{rev}.json?raw');
  fc.assert(
    fc.property(value, fc.array(value, { minLength: 1, maxLength: 3 }), value, (owner, segments, rev) => {
      const uri = `repo://${encodeURIComponent(owner)}/${segments.map(encodeURIComponent).join('/')}/at/${encodeURIComponent(rev)}.json?raw`;
      expect(template.match(uri)).toEqual({ owner, path: segments.join('/'), rev });
    }),
    { seed: 6570 },
  );
});

test.each([
  ['a://{id}{?q,r}', 'a://1?q=x%20%26&r=', { id: '1', q: 'x &', r: '' }],
  ['a://{id}{?q,r}', 'a://1?r=2', { id: '1', r: '2' }],
  ['a://b{?q}', 'a://b', {}],
  ['a://{path*}{?q}', 'a://b/c?q=1', { path: 'b/c', q: '1' }],
  ['a://{id}/tree{/path*}', 'a://1/tree/b/c', { id: '1', path: 'b/c' }],
  ['a://{id}{/part}{?q}', 'a://1?q=2', { id: '1', q: '2' }],
])('%s matches %s, and expands to it again', (text, uri, variables) => {
  const template = new UriTemplate(text);
  expect([template.match(uri), template.expand(variables)]).toStrictEqual([variables, uri]);
});

test.each([
  ['a://{id}', 'a://1/2'],
  ['a://{id}', 'a://'],
  ['a://{id}', 'a://%zz'],
  ['a://{id}', `a://${'x'.repeat(3000)}`],
  ['a://b{?q}', 'a://b?r=1'],
  ['a://b{?q}', 'a://b?q=1&q=2'],
  ['a://b{/c}', 'a://b/1/2'],
  ['a://b.c/{id}', 'a://bxc/1'],
  ['a://{a}-{b}-{c}-{d}-{e}-{f}', `a://${'x-'.repeat(1000)}/`],
])('%s does not match what it could not have made (%#)', (template, uri) => {
  expect(new UriTemplate(template).match(uri)).toBeUndefined();
});

test.each([
  ['{id}', 'scheme'],
  ['a://x{?q}/y', 'only {name} and {+name}'],
  ['a://x{#q}', 'only {name} and {+name}'],
  ['a://{q}{?q}', 'repeats'],
  ['a://{+a}{/b*}', 'only one'],
  ['a://{a}{b}', 'text between'],
  ['a://{a}/{a}', 'repeats'],
  ['a://{+a}/{+b}', 'only one'],
])('%s is refused with the reason', (template, reason) => {
  expect(() => new UriTemplate(template)).toThrow(reason);
});
