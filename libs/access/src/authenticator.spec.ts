import { setImmediate } from 'node:timers/promises';
import { Authenticator, authSettings, callerUnder } from './index.js';

const DID = 'did:web:partner.example.org';
const PARTNERS = { hosts: ['partner.example.org'], groups: { partners: [DID] } };

test.each([
  ['still accepts it', PARTNERS, 'open'],
  ['takes it out of a group', { ...PARTNERS, groups: {} }, 'closed'],
  ['drops its host', { ...PARTNERS, hosts: ['other.example.org'] }, 'closed'],
  ['turns DIDs off', undefined, 'closed'],
])("a DID's stream is checked without its used signature by a reload that %s", async (_, did, expected) => {
  const dependencies = { publicUrl: 'https://agents.example.com', store: { now: Date.now } };
  const authenticator = new Authenticator(authSettings.parse({ did: PARTNERS }), dependencies);
  let stream = 'open';
  authenticator.watch({
    request: {
      caller: { id: DID, groups: ['partners'], scopes: [], claims: {} },
      headers: { 'signature-input': '' },
    },
    raw: { once() {}, destroy: () => (stream = 'closed') },
  });
  authenticator.configure(authSettings.parse({ did }));
  await setImmediate();
  expect(stream).toBe(expected);
});

test.each([
  [{}, 'open'],
  [{ tenant: 'globex' }, 'closed'],
  [{ claims: { region: 'us' } }, 'closed'],
])("a key's stream, after a reload that gives the key %j, is %s", async (change, expected) => {
  const key = { id: 'bot', key: 'bot', tenant: 'acme', claims: { region: 'eu' } };
  const authenticator = new Authenticator(authSettings.parse({ apiKeys: [key] }), {
    store: { now: Date.now },
  });
  const request = { headers: { 'x-api-key': 'bot' }, raw: { socket: {} } };
  let stream = 'open';
  authenticator.watch({
    request: { ...request, caller: authenticator.identify(request) },
    raw: { once() {}, destroy: () => (stream = 'closed') },
  });
  authenticator.configure(authSettings.parse({ apiKeys: [{ ...key, ...change }] }));
  await setImmediate();
  expect(stream).toBe(expected);
});

describe("today's credentials", () => {
  const key = (id, ...groups) => ({ id, key: [id, ...groups].join('-'), groups });
  const caller = (id, ...groups) => ({ id, groups, scopes: [], claims: {} });
  const AUTH = { apiKeys: [key('ann', 'staff'), key('ann', 'night')], did: { hosts: PARTNERS.hosts } };

  function load(auth) {
    const store = { time: 100, now: () => store.time };
    const dependencies = { publicUrl: 'https://agents.example.com', store };
    return { store, authenticator: new Authenticator(authSettings.parse(auth), dependencies) };
  }

  test.each([
    [caller('key:ann', 'staff'), caller('key:ann', 'staff')],
    [caller('key:ann', 'staff', 'finance'), caller('key:ann', 'staff')],
    [caller('key:bob'), undefined],
    [{ ...caller('key:ann'), tenant: 'acme' }, undefined],
    [{ ...caller('key:ann'), claims: { region: 'eu' } }, caller('key:ann')],
    [caller(DID, 'partners'), caller(DID)],
    [caller('did:web:other.example.org'), undefined],
    ...['jwt:corp/ada', 'proxy:ada', 'local', 'anonymous'].map((id) => [caller(id, 'a'), caller(id, 'a')]),
  ])('make of %j the caller %j', (admitted, current) => {
    expect(load(AUTH).authenticator.currentCaller(admitted, 50)).toEqual(current);
  });

  test('do not judge a caller who was admitted after they were loaded, until a reload', () => {
    const { store, authenticator } = load(AUTH);
    expect(authenticator.currentCaller(caller('key:new'), 150)).toEqual(caller('key:new'));
    store.time = 200;
    authenticator.configure(authSettings.parse({}));
    expect(authenticator.currentCaller(caller('key:new'), 150)).toBeUndefined();
  });

  test('are unknown to a process that has no auth', () => {
    const { authenticator } = load({});
    authenticator.configure(authSettings.parse({}));
    expect(authenticator.currentCaller(caller('key:bob'), 50)).toEqual(caller('key:bob'));
  });

  test("leave a test's made-up caller standing, in the gateway that it starts next", () => {
    const { authenticator } = load(AUTH);
    authenticator.addScheme({ identify: () => caller('key:made-up') });
    authenticator.identify({ headers: {} });
    expect(load(AUTH).authenticator.currentCaller(caller('key:made-up'), 50)).toEqual(caller('key:made-up'));
  });
});

test.each([
  [[{ url: 'https://192.0.2.1' }], /the url gives no DID/],
  [[{ url: 'support' }], /publicUrl/],
  [[{ url: 'https://a.example', caller: 'group:agents' }], /expected one caller/],
  [
    [{ url: 'https://a.example' }, { url: 'https://b.example', caller: 'did:wba:a.example' }],
    /a different caller/,
  ],
])('the gateways %j are refused', (gateways, message) => {
  expect(authSettings.safeParse({ gateways }).error.issues[0].message).toMatch(message);
});

test('a stored caller keeps whom they called for, and is revoked when their gateway is no longer listed', () => {
  const onBehalfOf = { id: 'key:ada', groups: [], scopes: [], claims: {} };
  const caller = { ...onBehalfOf, id: 'did:wba:support.example.org', onBehalfOf };
  const did = { hosts: ['support.example.org'] };
  const gateways = [{ url: 'https://support.example.org/' }];
  expect(callerUnder(authSettings.parse({ did, gateways }), caller)).toEqual(caller);
  expect(callerUnder(authSettings.parse({ did }), caller)).toBeUndefined();
  expect(callerUnder(authSettings.parse({ gateways }), caller)).toBeUndefined();
});
