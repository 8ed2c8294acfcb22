import { jest } from '@jest/globals';
import { Secrets } from '#core';
import { openStore } from '#store';
import { temporaryFiles } from '#store/fixtures';
import { Grants } from './grants.js';

const newFile = temporaryFiles();
const quiet = { debug() {}, info() {}, warn() {}, error() {} };
const ada = { id: 'key:ada', tenant: 'acme' };
const server = {
  authorizationUrl: 'https://login.test/auth',
  tokenUrl: 'https://login.test/token',
  clientId: 'gateway',
};

let store;
beforeEach(async () => void (store = await openStore({ location: newFile(), log: quiet })));
afterEach(() => store.close());

/** Two processes' views of a grant of Ada's whose access token expired days ago. */
async function expiredGrant(trusted) {
  const deployment = { store, secrets: new Secrets(['a secret for this test']) };
  const [one, other] = [1, 2].map(
    () => new Grants(deployment, { trusted }, { clientId: 'gateway' }, 'grants'),
  );
  const renewAt = Date.now() - 3 * 86_400_000;
  await one.save({ caller: ada, server, accessToken: 'old', refreshToken: 'refresh', renewAt });
  return [one, other];
}

const renewed = () => Response.json({ access_token: 'new', expires_in: 3600 });

test("an expired grant is refreshed once for all who need it, and is not the same id's in another tenant", async () => {
  const issuer = jest.fn(async () => renewed());
  const [one, other] = await expiredGrant(issuer);
  const tokens = await Promise.all([one, other, one, other].map((grants) => grants.token(ada)));
  expect([tokens, issuer.mock.calls.length]).toEqual([Array(4).fill('new'), 1]);
  expect((await one.get(ada, 'confirmed')).refreshToken).toBe('refresh');
  expect(await one.token({ id: ada.id })).toBeUndefined();
});

test("an issuer's outage keeps the grant, and its refusal ends it", async () => {
  const answers = [
    new Response(null, { status: 503 }),
    Response.json({ error: 'invalid_grant' }, { status: 400 }),
  ];
  const [one, other] = await expiredGrant(async () => answers.shift());
  await expect(one.token(ada)).rejects.toThrow('Its issuer answered 503');
  expect([await other.token(ada), await one.get(ada, 'confirmed'), answers]).toEqual([
    undefined,
    undefined,
    [],
  ]);
});

test('a refresh does not bring back a grant that was removed meanwhile', async () => {
  const [one, other] = await expiredGrant(() => other.remove(ada, 'confirmed').then(renewed));
  expect([await one.token(ada), await one.get(ada, 'confirmed')]).toEqual([undefined, undefined]);
});

test('a token is found where the issuer nests it under its user', async () => {
  const [grants] = await expiredGrant(async () => Response.json({ authed_user: { access_token: 'new' } }));
  expect(await grants.token(ada)).toBe('new');
});
