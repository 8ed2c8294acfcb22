import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { SetupError } from '#core';
import { isStoreUrl } from '../index.js';
import { parseTarget } from './target.js';

test.each([
  [
    'redis://cache',
    { topology: 'single', addresses: [{ host: 'cache', port: 6379 }], namespace: '{tercet}:', db: 0 },
  ],
  ['redis://[::1]:7000/2?prefix=eu', { addresses: [{ host: '::1', port: 7000 }], namespace: '{eu}:', db: 2 }],
  ['rediss://app:p@ss%2F@cache', { username: 'app', password: 'p@ss/', tls: {}, label: 'rediss://cache' }],
  ['redis+cluster://a,b:7001', { topology: 'cluster', addresses: [{ port: 6379 }, { port: 7001 }] }],
  [
    'redis+sentinel://:pw@a,b:1/main/3?sentinelPassword=x+y',
    { addresses: [{ port: 26379 }, { port: 1 }], db: 3, sentinel: { name: 'main', sentinelPassword: 'x+y' } },
  ],
])('%s is understood', (url, target) => {
  expect(parseTarget(url)).toMatchObject(target);
});

test.each([
  ['postgres://db/tasks', 'with the scheme redis'],
  ['redis://a,b', 'several hosts'],
  ['redis://a:99999', 'at most a port'],
  ['redis://a/tasks', 'database number'],
  ['redis+sentinel://a', "primary's name"],
  ['redis+cluster://a/1', 'one database'],
  ['redis://a?ca=ca.pem', 'redis:// takes prefix.'],
  ['rediss://a?ca=/no/such/ca.pem', 'Cannot read the file that "ca" names'],
  ['redis://a?prefix={x}', 'prefix may hold only'],
])('%s is refused', (url, message) => {
  expect(() => parseTarget(url)).toThrow(message);
});

test('an escaped password is read back, and no password is shown however it is written', () => {
  const noise = fc.string({ unit: fc.constantFrom(...'/?#@:%&=,[]+ 1a'), maxLength: 3 });
  const neverShown = fc.property(noise, noise, (before, after) => {
    const password = `${before}hunter2${after}`;
    expect(parseTarget(`redis://app:${encodeURIComponent(password)}@cache`).password).toBe(password);
    let shown;
    try {
      shown = parseTarget(`redis://app:${password}@cache`).label;
    } catch (error) {
      expect(error).toBeInstanceOf(SetupError);
      shown = error.message;
    }
    expect(shown).not.toContain('hunter2');
  });
  fc.assert(neverShown, { seed: 20270101, numRuns: 3000 });
});

test('a URL of any scheme is told from a path', () => {
  expect(['redis://a', 'rediss+cluster://a', 'postgres://a'].map(isStoreUrl)).toEqual([true, true, true]);
  expect(['./redis', '/var/redis://a', 'C://tercet/state.db'].map(isStoreUrl)).toEqual([false, false, false]);
});
