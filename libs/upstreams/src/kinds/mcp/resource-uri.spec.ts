import fc from 'fast-check';
import { UriTemplate } from '#core';
import { uriFor } from './resource-uri.js';

const FILES = 'file:///docs/{+path}';
const sentFor = (written) => uriFor(FILES, new UriTemplate(FILES).match(written), written);

test.each(['file:///docs/ada@example.com', 'file:///docs/a%2fb', 'file:///docs/größe,1:2'])(
  '%s is sent as it was written',
  (written) => expect(sentFor(written)).toBe(written),
);

test('a variable that middleware has changed is sent in place of what was written', () => {
  expect(uriFor(FILES, { path: 'b@c' }, 'file:///docs/a@c')).toBe('file:///docs/b%40c');
});

test('a server that parses the URI finds the value that the rules saw', () => {
  const piece = fc.constantFrom('a', '.', '/', '@', '#', '?', '\t', ' ', '\\', '%2e', '%2F', '%23', 'ü');
  fc.assert(
    fc.property(fc.string({ unit: piece, maxLength: 6 }), (pieces) => {
      const written = `file:///docs/${pieces}z`;
      const { path } = new UriTemplate(FILES).match(written);
      fc.pre(!path.split(/[/\\]/).some((segment) => segment === '.' || segment === '..'));
      expect(decodeURIComponent(new URL(sentFor(written)).pathname)).toBe(`/docs/${path}`);
    }),
    { seed: 3, numRuns: 2000 },
  );
});
