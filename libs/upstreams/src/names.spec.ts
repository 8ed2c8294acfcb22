import fc from 'fast-check';
import { couldBeUnder, mountedName } from './names.js';
import { upstreamSettings } from './settings.js';

test('a mounted name is valid, is under its upstream, and is that of one tool', () => {
  const piece = fc.constantFrom('a', '_', '.', '/', '-', ' ', '工', 'x'.repeat(40));
  const name = fc.array(piece, { minLength: 1, maxLength: 4 }).map((pieces) => pieces.join(''));
  fc.assert(
    fc.property(fc.uniqueArray(name, { maxLength: 30 }), (names) => {
      const mounted = names.map((own) => mountedName('crm', own));
      expect(mounted.filter((full) => !/^crm_[\w-]{1,60}$/.test(full))).toEqual([]);
      expect(new Set(mounted).size).toBe(names.length);
    }),
    { seed: 8 },
  );
});

test('names do not change from one release to the next', () => {
  expect(['get-sum', 'a.b'].map((name) => mountedName('crm', name))).toEqual([
    'crm_get-sum',
    'crm_a_b_2e7336',
  ]);
});

test('a pattern could be under an upstream only if some name there would match it', () => {
  const patterns = ['crm_find', 'crm_*', 'c*', '*_find', 'crm', 'crmx_*', 'cr'];
  expect(patterns.filter((pattern) => couldBeUnder('crm', pattern))).toEqual(patterns.slice(0, 4));
});

test.each([
  [{ crm: { command: 'a' }, crm_eu: { command: 'b' } }, 'could have the names of those of "crm"'],
  [{ 'c.r.m': { command: 'a' } }, 'expected a name'],
  [{ crm: {} }, 'expected exactly one of'],
  [{ crm: { command: 'a', mcp: 'http://127.0.0.1' } }, 'expected exactly one of'],
  [{ crm: { command: 'a', headers: {} } }, 'does not go with "command"'],
  [{ crm: { mcp: 'http://user:secret@127.0.0.1' } }, 'use "headers"'],
  [{ crm: { mcp: 'http://127.0.0.1', headers: { a: 'b\nc' } } }, 'one line'],
])('the settings %j are refused', (settings, message) => {
  expect(upstreamSettings.safeParse(settings).error.issues.map((issue) => issue.message)).toEqual([
    expect.stringContaining(message),
  ]);
});
