import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { callerOf } from '../../../apps/e2e/src/support/caller.js';
import { AUTH, http, useGateways } from '../../../apps/e2e/src/support/gateways.js';
import { useCleanup } from '../../../apps/e2e/src/support/cleanup.js';
import { openIssuer, seconds, whoami } from '../../../apps/e2e/src/support/issuer.js';

const start = useGateways();
const own = useCleanup();

const open = (config = {}) =>
  start([whoami], { expose: [{ tools: ['whoami'], to: ['anyone'] }], ...config }, ['anp']);

/** The caller, or else the status. Unlike `fetch`, it sends any header, and twice if it is given twice. */
async function who({ url }, headers) {
  const sent = request(`${url}/anp/rpc`, { method: 'POST', headers, agent: false });
  const [response] = await once(sent.end('{"jsonrpc":"2.0","id":1,"method":"whoami"}'), 'response');
  return (await json(response)).result ?? response.statusCode;
}

const idOf = async (gateway, headers) => who(gateway, headers).then((caller) => caller.id ?? caller);

test('an API key comes in either header, and a wrong one is never taken for none', async () => {
  const gateway = await open();
  for (const [headers, expected] of [
    [{}, 'anonymous'],
    [{ authorization: 'bearer alice' }, 'key:alice'],
    [{ 'x-api-key': 'alice' }, 'key:alice'],
    [{ 'x-api-key': 'alice', authorization: 'Bearer bob' }, 'key:alice'],
    [{ 'x-api-key': 'wrong', authorization: 'Bearer bob' }, 401],
    [{ 'x-api-key': '' }, 401],
    [{ authorization: 'Bearer ALICE' }, 401],
    [{ authorization: 'Bearer' }, 401],
    [{ authorization: 'Basic YWxpY2U6YWxpY2U=' }, 401],
  ]) {
    expect([headers, await idOf(gateway, headers)]).toEqual([headers, expected]);
  }
});

describe('identity headers', () => {
  const [secret, next] = ['the-secret-of-the-proxy', 'the-secret-that-replaces-it'];
  const proxy = { from: ['127.0.0.0/8'], secrets: [next, secret] };
  const ann = { 'x-proxy-secret': secret, 'x-forwarded-user': 'ann' };

  test('are believed with a secret, once each, and only those that the settings name', async () => {
    const gateway = await open({ auth: { ...AUTH, proxy } });
    const utf8 = Buffer.from('josé').toString('latin1');
    for (const [headers, expected] of [
      [ann, 'proxy:ann'],
      [{ ...ann, 'x-proxy-secret': next, authorization: 'Bearer for-the-proxy' }, 'proxy:ann'],
      [{ 'x-proxy-secret': secret, authorization: 'Bearer bob' }, 'key:bob'],
      [{ 'x-proxy-secret': secret }, 'anonymous'],
      [{ 'x-forwarded-user': 'ann' }, 401],
      [{ 'x-forwarded-user': 'ann', authorization: 'Bearer bob' }, 401],
      [{ ...ann, 'x-proxy-secret': `${secret}x` }, 401],
      [{ ...ann, 'x-forwarded-user': ['root', 'ann'] }, 401],
    ]) {
      expect([headers, await idOf(gateway, headers)]).toEqual([headers, expected]);
    }
    expect((await who(gateway, { ...ann, 'x-forwarded-groups': 'staff' })).groups).toEqual([]);
    const named = (user) => callerOf(gateway).call('whoami', {}, { ...ann, 'x-forwarded-user': user });
    expect([(await named(utf8)).id, (await named('jos\xe9')).error.code]).toEqual([
      'proxy:josé',
      'unauthenticated',
    ]);
  });

  test('give a tenant and claims, and are refused without exactly one tenant', async () => {
    const headers = { tenant: 'X-Tenant', claims: { region: 'X-Region', email: 'X-Email' } };
    const gateway = await open({ auth: { proxy: { ...proxy, headers } } });
    const { tenant, claims } = await who(gateway, { ...ann, 'x-tenant': 'acme', 'x-region': 'eu' });
    expect({ tenant, claims }).toEqual({ tenant: 'acme', claims: { region: 'eu' } });
    for (const more of [{}, { 'x-tenant': '' }, { 'x-tenant': ['acme', 'globex'] }])
      expect(await who(gateway, { ...ann, ...more })).toBe(401);
  });

  test('give the groups and scopes that the proxy may assert', async () => {
    const headers = { groups: 'X-Groups', scopes: 'X-Scopes' };
    const gateway = await open({ auth: { proxy: { ...proxy, headers, groups: ['staff', 'night shift'] } } });
    const caller = await who(gateway, { ...ann, 'x-groups': 'staff, root ,night shift', 'x-scopes': 'a b' });
    expect(caller).toEqual({
      id: 'proxy:ann',
      groups: ['staff', 'night shift'],
      scopes: ['a', 'b'],
      claims: {},
    });
    expect(await who(gateway, { ...ann, 'x-groups': ['staff', 'other'] })).toBe(401);
  });

  test('are not believed from another address, whatever it says that it forwards for', async () => {
    const gateway = await open({ auth: { proxy: { ...proxy, from: ['192.0.2.7'] } } });
    expect(await who(gateway, { ...ann, 'x-forwarded-for': '192.0.2.7', 'x-real-ip': '192.0.2.7' })).toBe(
      401,
    );
  });

  test('mean nothing where no proxy is configured', async () => {
    expect(await idOf(await open(), ann)).toBe('anonymous');
  });
});

test('failed authentication gets 429 past its limit, and good callers at that address go on as before', async () => {
  const issuer = await own(openIssuer());
  const gateway = await start(
    [whoami],
    { auth: { ...AUTH, jwt: [issuer.settings] }, http: { failedAuth: '3/h' } },
    ['anp'],
  );
  const send = (key) => callerOf(gateway, key).send('whoami');
  const statuses = [];
  for (const guess of ['a', await issuer.token({ aud: 'other' }), 'c', 'd', 'e'])
    statuses.push((await send(guess)).status);
  expect(statuses).toEqual([401, 401, 401, 429, 429]);
  expect(Number((await send('f')).headers.get('retry-after'))).toBeGreaterThan(3000);
  expect(gateway.logs.filter(({ address, msg }) => address === '127.0.0.1' && msg !== 'audit')).toHaveLength(
    1,
  );

  // Those who have yet to sign in, or must renew a token, need their 401.
  const good = [
    'alice',
    await issuer.token({ groups: ['staff'] }),
    undefined,
    await issuer.token({ exp: seconds(-5) }),
  ];
  expect(await Promise.all(good.map(async (key) => (await send(key)).status))).toEqual([200, 200, 401, 401]);
});

describe('web pages', () => {
  const config = {
    publicUrl: 'https://agents.example.com/billing',
    http: { hosts: ['Tercet.internal'], origins: ['https://app.example.com'] },
  };

  test('reach a gateway only under its own names, and from its own or a listed origin', async () => {
    const gateway = await open(config);
    for (const [headers, expected] of [
      [{ host: 'agents.example.com' }, 'anonymous'],
      [{ host: 'tercet.INTERNAL:8080' }, 'anonymous'],
      [{ host: '[::1]:8080' }, 'anonymous'],
      [{ host: 'rebound.example.net' }, 403],
      [{ host: 'rebound.example.net' }, 403],
      [{ host: 'rebound.example.net', origin: 'http://rebound.example.net' }, 403],
      [{ host: 'agents.example.com.example.net' }, 403],
      [{ host: 'localhost:8080', origin: 'http://localhost:8080' }, 'anonymous'],
      [{ host: 'localhost:8080', origin: 'http://localhost:3000' }, 403],
      [{ origin: 'https://agents.example.com' }, 'anonymous'],
      [{ host: 'agents.example.com', origin: 'http://agents.example.com' }, 403],
      [{ origin: 'https://app.example.com' }, 'anonymous'],
      [{ origin: 'https://app.example.com.example.net' }, 403],
      [{ origin: 'null' }, 403],
    ]) {
      expect([headers, await idOf(gateway, headers)]).toEqual([headers, expected]);
    }
  });

  test('of a listed origin pass the preflight, and can read a challenge', async () => {
    const { url } = await open(config);
    const preflight = (origin) =>
      http(`${url}/anp/rpc`, {
        method: 'OPTIONS',
        headers: { origin, 'access-control-request-method': 'POST' },
      });
    const allowed = ({ headers }) => headers.get('access-control-allow-origin');
    expect(allowed(await preflight('https://app.example.com'))).toBe('https://app.example.com');
    expect(allowed(await preflight('https://other.example.com'))).toBeNull();
    const refused = await http(`${url}/anp/rpc`, {
      key: 'wrong',
      body: {},
      headers: { origin: 'https://app.example.com' },
    });
    expect([refused.status, allowed(refused)]).toEqual([401, 'https://app.example.com']);
    expect(refused.headers.get('access-control-expose-headers')).toContain('www-authenticate');
  });
});

test('a probe is answered whatever it sends', async () => {
  const { url } = await start([whoami], {}, ['anp']);
  expect((await http(`${url}/healthz`, { key: 'wrong', headers: { origin: 'null' } })).status).toBe(200);
});
