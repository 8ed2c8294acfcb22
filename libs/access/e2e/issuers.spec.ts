// Each recipe is read from docs/reference/issuers.md, and gets tokens with the claims that its issuer's maker documents.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { callerOf } from '../../../apps/e2e/src/support/caller.js';
import { useCleanup } from '../../../apps/e2e/src/support/cleanup.js';
import { http, useGateways } from '../../../apps/e2e/src/support/gateways.js';
import { newSigningKey, openIssuer, whoami } from '../../../apps/e2e/src/support/issuer.js';
import { useProcesses } from '../../../apps/e2e/src/support/processes.js';
import { openRecipe } from '../../../apps/e2e/src/support/recipes.js';

const start = useGateways();
const own = useCleanup();
const { project, run } = useProcesses();

async function serve(jwt) {
  const expose = [{ tools: ['whoami'], to: ['anyone'] }];
  const config = { publicUrl: 'https://agents.example.com', auth: { jwt }, expose };
  const gateway = await start([whoami], config, ['anp']);
  return {
    ...gateway,
    who: async (token) => callerOf(gateway, await token).call('whoami'),
    warnings: () => gateway.logs.filter(({ level }) => level === 'warn'),
  };
}

async function follow(heading, amend = (settings) => settings) {
  const issuer = await own(openRecipe(heading));
  const gateway = await serve([amend(issuer.settings, issuer)]);
  return { ...gateway, issuer, who: (claims) => gateway.who(issuer.token(claims)) };
}

const refused = (text) => ({ error: { code: 'unauthenticated', message: expect.stringContaining(text) } });

describe('Entra ID', () => {
  const USER = {
    aud: '<API client id>',
    azp: '<console client id>',
    azpacr: '1',
    sub: 'pairwise-subject',
    oid: 'object-id',
    tid: '<tenant id>',
    preferred_username: 'ann@example.com',
    scp: 'orders',
    roles: ['Finance'],
    ver: '2.0',
  };

  test('clients ask for the full name of a scope, and the token has its short one', async () => {
    const { who, url } = await follow('Entra ID');
    const { body } = await http(`${url}/.well-known/oauth-protected-resource/mcp`);
    expect(body.scopes_supported).toEqual(['https://agents.example.com/mcp/orders']);
    expect(body.resource).toBe('https://agents.example.com/mcp');
    const caller = { id: 'jwt:entra/object-id', groups: ['Finance'], scopes: ['orders'], claims: {} };
    expect(await who(USER)).toEqual(caller);
    expect(await who({ ...USER, scp: undefined, idtyp: 'app' })).toEqual({ ...caller, scopes: [] });
    expect(await who({ ...USER, scp: undefined, nonce: 'n' })).toEqual(refused('ID token'));
  });

  test('the log says why a caller with too many groups has none', async () => {
    const { who, warnings } = await follow('Entra ID', (settings) => ({ ...settings, claims: {} }));
    await who({ ...USER, groups: ['a-group-id'] });
    expect(warnings()).toEqual([]);
    const overage = { _claim_names: { groups: 'src1' }, _claim_sources: { src1: { endpoint: 'graph' } } };
    expect((await who({ ...USER, ...overage })).groups).toEqual([]);
    expect(warnings()).toMatchObject([
      { caller: 'jwt:entra/pairwise-subject', msg: expect.stringContaining('left the groups out') },
    ]);
  });

  test('the log names the issuer of a v1.0 token, and the fix', async () => {
    const { who, warnings } = await follow('Entra ID');
    expect(await who({ ...USER, iss: 'https://sts.windows.net/a-tenant/' })).toEqual(refused('"iss"'));
    expect(warnings()[0].reason).toMatch(
      /"https:\/\/sts.windows.net\/a-tenant\/".*requestedAccessTokenVersion/,
    );
  });
});

test('Okta: scopes are a list, and the caller is the id that never changes', async () => {
  const { who } = await follow('Okta');
  const claims = { ver: 1, sub: 'ann@example.com', uid: '00u1', cid: '0oa1', scp: ['openid', 'orders'] };
  expect(await who({ ...claims, groups: ['Finance'] })).toEqual({
    id: 'jwt:okta/00u1',
    groups: ['Finance'],
    scopes: ['orders'],
    claims: {},
  });
});

describe('Auth0', () => {
  const USER = {
    sub: 'auth0|123456',
    aud: ['https://agents.example.com', 'https://example.us.auth0.com/userinfo'],
    azp: 'a-client',
    scope: 'openid orders',
    org_id: 'org_acme',
    'https://example.com/roles': ['finance'],
  };

  test('an organization is a tenant, and roles come in a claim that a URL names', async () => {
    const { who } = await follow('Auth0');
    expect(await who(USER)).toEqual({
      id: 'jwt:auth0/auth0|123456',
      groups: ['finance'],
      scopes: ['orders'],
      tenant: 'org_acme',
      claims: {},
    });
    expect(await who({ ...USER, org_id: undefined })).toEqual(refused('"org_id"'));
  });

  test('the log says so if the final slash was left out', async () => {
    const { who, warnings } = await follow('Auth0', (given) => ({
      ...given,
      issuer: given.issuer.slice(0, -1),
    }));
    expect(await who(USER)).toEqual(refused('"iss"'));
    expect(warnings()[0].reason).toContain('They differ in the final slash.');
  });
});

test("Keycloak: a client's roles are read though its id has dots", async () => {
  const { who } = await follow('Keycloak');
  const claims = {
    typ: 'Bearer',
    aud: ['agents.example.com', 'account'],
    azp: 'a-client',
    nonce: 'older versions have one',
    scope: 'profile orders',
    realm_access: { roles: ['offline_access'] },
    resource_access: { 'agents.example.com': { roles: ['finance'] }, account: { roles: ['manage-account'] } },
  };
  expect(await who(claims)).toEqual({
    id: 'jwt:keycloak/ann',
    groups: ['finance'],
    scopes: ['orders'],
    claims: {},
  });
  expect(await who({ ...claims, typ: 'ID' })).toEqual(refused('ID token'));
});

describe('Cognito', () => {
  const common = { 'cognito:groups': ['finance'], aud: undefined };
  const ACCESS = { ...common, token_use: 'access', client_id: '<app client id>', scope: 'agents/orders' };
  const ID = { ...common, token_use: 'id', aud: '<app client id>', 'cognito:username': 'ann' };

  test('an access token passes by its client, or by the resource that it is bound to', async () => {
    const { who } = await follow('Cognito');
    const caller = { id: 'jwt:cognito/ann', groups: ['finance'], scopes: ['agents/orders'], claims: {} };
    expect(await who(ACCESS)).toEqual(caller);
    expect(await who({ ...ACCESS, aud: 'https://agents.example.com/mcp' })).toEqual(caller);
    expect(await who({ ...ACCESS, aud: 'https://other.example.com' })).toEqual(refused('"aud"'));
    expect(await who({ ...ACCESS, client_id: 'another' })).toEqual(refused('"client_id"'));
    expect(await who({ ...ACCESS, token_use: undefined })).toEqual(refused('"aud"'));
  });

  test('an ID token passes only where that is asked for', async () => {
    expect(await (await follow('Cognito')).who(ID)).toEqual(refused('ID token'));
    const { who } = await follow('Cognito', (settings) => ({ ...settings, idTokens: true }));
    expect((await who(ID)).groups).toEqual(['finance']);
  });
});

test('Google: an ID token passes with either form of its issuer, and a domain is a group', async () => {
  const { who, issuer } = await follow('Google');
  const aud = '<client id>.apps.googleusercontent.com';
  const claims = { aud, azp: aud, sub: '1101', at_hash: 'h', email: 'ann@example.com', hd: 'example.com' };
  const caller = {
    id: 'jwt:google/1101',
    groups: ['example.com'],
    scopes: [],
    claims: { email: claims.email },
  };
  expect(await who(claims)).toEqual(caller);
  expect(await who({ ...claims, iss: new URL(issuer.url).host })).toEqual(caller);
  expect((await who({ ...claims, hd: undefined })).groups).toEqual([]);
});

describe('Kubernetes', () => {
  const POD = {
    aud: ['https://agents.example.com'],
    sub: 'system:serviceaccount:billing:reports',
    'kubernetes.io': { namespace: 'billing', serviceaccount: { name: 'reports', uid: 'a-uid' } },
  };

  test('keys come from a file, which may gain one, and a namespace is a group', async () => {
    const folder = project({});
    const save = ({ keys }, name) =>
      writeFileSync(join(folder, name), `\ufeff${JSON.stringify({ keys: keys.map(({ jwk }) => jwk) })}`);
    const { who, issuer } = await follow('Kubernetes', (settings, { keys }) => {
      save({ keys }, settings.jwksFile);
      return { ...settings, jwksFile: join(folder, settings.jwksFile) };
    });
    const caller = { id: `jwt:k8s/${POD.sub}`, groups: ['billing'], scopes: [], claims: {} };
    expect(await who(POD)).toEqual(caller);
    issuer.keys.push(await newSigningKey());
    save(issuer, issuer.settings.jwksFile);
    expect([await who(POD), issuer.requests]).toEqual([caller, []]);
  });

  test('the log says what to do about discovery that needs a credential', async () => {
    const { who, issuer, logs } = await follow('Kubernetes', (given) => ({ ...given, jwksFile: undefined }));
    issuer.status = 403;
    expect((await who(POD)).error.code).toBe('unavailable');
    expect(logs.find(({ level }) => level === 'error').err.message).toMatch(/answered 403.*"jwksFile"/);
  });
});

test('the log has each reason for a refusal once, only so many, and no part of a token', async () => {
  const issuer = await own(openIssuer());
  const { who, warnings, logs } = await serve([issuer.settings]);
  const tokens = await Promise.all(
    Array.from({ length: 50 }, (_, index) => issuer.token({ aud: `other-${index >> 1}`, jti: `${index}` })),
  );
  for (const token of tokens) await who(token);
  expect(new Set(warnings().map(({ reason }) => reason)).size).toBe(20);
  expect(warnings()).toHaveLength(20);
  for (const part of tokens.flatMap((token) => token.split('.')))
    expect(JSON.stringify(logs)).not.toContain(part);
});

test('tercet explain --token says why a token passes or fails, and never prints it', async () => {
  const issuer = await own(openIssuer());
  const keys = JSON.stringify({ keys: issuer.keys.map(({ jwk }) => jwk) });
  const jwt = [{ ...issuer.settings, jwksFile: 'keys.json', groups: ['staff'], claims: { keep: ['email'] } }];
  const tools = `import { defineTool } from 'tercet';
    export const order = defineTool({ name: 'order', description: 'Reads an order.' }, () => 1);`;
  const config = {
    modules: ['./tools.ts'],
    auth: { jwt },
    expose: [{ tools: ['order'], to: ['group:staff'] }],
  };
  const cwd = project({ 'tercet.yaml': JSON.stringify(config), 'keys.json': keys, 'tools.ts': tools });
  const [good, bad] = await Promise.all([
    issuer.token({ groups: ['staff', 'root'] }),
    issuer.token({ aud: 'other' }),
  ]);

  const passed = await run(['explain', '--token', '-', 'order'], { cwd, input: `Bearer ${good}\n` });
  expect(passed.code).toBe(0);
  expect(passed.stdout).toMatch(/passes until[^]*no claim "email"[^]*Ignored.*"root"[^]*mcp +allowed/);
  expect(passed.stdout + passed.stderr).not.toContain(good.split('.')[2]);

  const failed = await run(['explain', '--token', bad, '--json'], { cwd });
  expect([failed.code, JSON.parse(failed.stdout).token]).toEqual([
    2,
    {
      valid: false,
      reason: expect.stringContaining('Its "aud" has "other", and "audience" takes "https://agents'),
    },
  ]);
});
