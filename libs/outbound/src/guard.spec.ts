import fc from 'fast-check';
import { egressSettings, Outbound } from './index.js';

// These tests use `check` alone, which dials nothing, and no name reaches a real resolver.
function verdict(url, { allow = [], addresses = [] } = {}) {
  return new Outbound(egressSettings.parse({ allow }), { resolve: async () => addresses }).check(url).then(
    () => 'permitted',
    (error) => error.code,
  );
}

describe('a URL that a caller supplied', () => {
  it.each([
    ...[
      '127.0.0.1',
      '0x7f.1',
      '2130706433',
      '0.0.0.0',
      '10.0.0.1',
      '172.31.0.1',
      '192.168.1.1',
      '100.64.0.1',
    ],
    ...['169.254.0.1', '168.63.129.16', '198.18.0.1', '224.0.0.1', '255.255.255.255'],
    ...['[::]', '[::1]', '[fe80::1]', '[fd00::1]', '[ff02::1]', '[::7f00:1]', '[::ffff:10.0.0.1]'],
    ...['[64:ff9b::a00:1]', '[64:ff9b:1::1]', '[2002:a00:1::]', '[2001::1]', '[2001:db8::1]'],
  ])('is forbidden at %s', async (host) => {
    expect(await verdict(`http://${host}/`)).toBe('forbidden');
  });

  it.each(['93.184.216.34', '172.32.0.1', '[2606:2800::1]', '[64:ff9b::5db8:d822]'])(
    'is permitted at %s',
    async (host) => {
      expect(await verdict(`https://${host}/`)).toBe('permitted');
    },
  );

  it.each(['', '/hook', 'file:///tmp/a', 'ftp://a.test', 'http://me:secret@a.test', 'http://me@a.test'])(
    'is invalid as "%s"',
    async (url) => {
      expect(await verdict(url, { addresses: ['93.184.216.34'] })).toBe('invalid_input');
    },
  );

  it('is invalid when its name has no address', async () => {
    expect(await verdict('http://a.test')).toBe('invalid_input');
  });

  it('is forbidden when any one address is private, and the message keeps that address secret', async () => {
    const outbound = new Outbound({ allow: [] }, { resolve: async () => ['93.184.216.34', '10.9.8.7'] });
    await expect(outbound.check('http://a.test')).rejects.toMatchObject({
      code: 'forbidden',
      message:
        'The URL leads to a private or reserved address. An operator can permit it under egress.allow.',
    });
  });

  it('gets the same verdict however its IPv4 address is wrapped', async () => {
    const property = fc.asyncProperty(
      fc.ipV4(),
      fc.constantFrom('::ffff:', '64:ff9b::'),
      async (ip, prefix) => {
        expect(await verdict(`http://[${prefix}${ip}]`)).toBe(await verdict(`http://${ip}`));
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe('egress.allow', () => {
  it.each([
    ['10.1.0.0/16', 'http://10.1.2.3:81', 'http://10.2.0.1:81'],
    ['10.1.2.3', 'http://a.test:81', 'http://10.1.2.4'],
    ['10.1.2.3:9000', 'http://a.test:9000', 'http://a.test:9001'],
    ['10.1.2.3:443', 'https://a.test', 'http://a.test'],
    ['fd00::/8', 'http://[fd12::1]', 'http://[fc00::1]'],
    ['::1', 'http://[::1]:81', 'http://127.0.0.1:81'],
    ['[::1]:80', 'http://[::1]', 'http://[::1]:81'],
    ['Hooks.internal', 'http://hooks.internal.:81', 'http://a.hooks.internal'],
    ['hooks.internal:81', 'http://hooks.internal:81', 'http://10.1.2.3:81'],
  ])('with %s permits %s but not %s', async (entry, inside, outside) => {
    const setting = { allow: [entry], addresses: ['10.1.2.3'] };
    expect([await verdict(inside, setting), await verdict(outside, setting)]).toEqual([
      'permitted',
      'forbidden',
    ]);
  });

  it.each([
    '',
    '10.1/16',
    '10.0.0.0/33',
    '10.0.0.256',
    'a.test:0',
    'a.test:65536',
    '*.test',
    'http://a.test',
  ])('refuses the entry "%s"', (entry) => {
    expect(() => egressSettings.parse({ allow: [entry] })).toThrow('expected a range');
  });
});
