import { discover } from './discovery.js';

const URL_OF_UPSTREAM = 'https://api.test/v1/mcp';
const RESOURCE_AT = 'https://api.test/.well-known/oauth-protected-resource/v1/mcp';
const ISSUER_AT = 'https://login.test/acme/.well-known/openid-configuration';

const resource = {
  resource: URL_OF_UPSTREAM,
  authorization_servers: ['https://login.test/acme'],
  scopes_supported: ['all'],
};
const issuer = {
  issuer: 'https://login.test/acme',
  authorization_endpoint: 'https://login.test/auth',
  token_endpoint: 'https://login.test/token',
  scopes_supported: ['offline_access'],
};

/** Discovers among these documents, with no network. */
function discoverIn(documents, { challenge = '', settings = { clientId: 'gateway' } } = {}) {
  const trusted = async (url) =>
    url in documents
      ? Response.json(documents[url])
      : new Response(null, { status: 401, headers: { 'www-authenticate': challenge } });
  return discover({
    outbound: { trusted },
    settings,
    url: URL_OF_UPSTREAM,
    redirectUri: 'https://gateway.test/back',
  });
}

test('the challenge of a 401 says where the metadata is and which scope to ask for', async () => {
  const challenge = 'Bearer resource_metadata="https://api.test/meta", scope="read"';
  expect(
    await discoverIn({ 'https://api.test/meta': resource, [ISSUER_AT]: issuer }, { challenge }),
  ).toMatchObject({
    tokenUrl: 'https://login.test/token',
    resource: URL_OF_UPSTREAM,
    scope: 'read offline_access',
  });
});

test('a server with no resource metadata may be its own issuer', async () => {
  const own = {
    'https://api.test/.well-known/oauth-authorization-server': { ...issuer, issuer: 'https://api.test/' },
  };
  expect((await discoverIn(own)).authorizationUrl).toBe('https://login.test/auth');
});

test.each([
  ['another host as its resource', { resource: 'https://bank.test/v1/mcp' }, {}, 'not for its own URL'],
  ['another path as its resource', { resource: 'https://api.test/v1/m' }, {}, 'not for its own URL'],
  ['an issuer without TLS', { authorization_servers: ['http://login.test'] }, {}, 'has no TLS'],
  ['a token endpoint without TLS', {}, { token_endpoint: 'http://login.test/token' }, 'has no TLS'],
  ['a script to sign in at', {}, { authorization_endpoint: 'javascript:alert(1)' }, 'has no metadata'],
  ['another issuer than its own', {}, { issuer: 'https://other.test' }, 'no metadata in its own name'],
])('metadata that names %s is refused', async (_what, ofResource, ofIssuer, message) => {
  const documents = {
    [RESOURCE_AT]: { ...resource, ...ofResource },
    [ISSUER_AT]: { ...issuer, ...ofIssuer },
  };
  await expect(discoverIn(documents)).rejects.toThrow(message);
});

test('an issuer that does not register clients is reported with the fix', async () => {
  await expect(
    discoverIn({ [RESOURCE_AT]: resource, [ISSUER_AT]: issuer }, { settings: {} }),
  ).rejects.toThrow('Register one for https://gateway.test/back, and set "clientId"');
});

const [BASIC, POST] = ['client_secret_basic', 'client_secret_post'];

test.each([
  [[POST], { clientId: 'gateway' }, 'body'],
  [[POST], { clientId: 'gateway', sendIn: 'header' }, 'header'],
  [[POST, BASIC], { clientId: 'gateway' }, 'header'],
  [[BASIC, POST], {}, 'body'],
  [[BASIC], {}, 'header'],
  [undefined, {}, 'header'],
])(
  'at an issuer that takes %j, the client %j sends its secret in the %s',
  async (methods, settings, sendIn) => {
    const registration_endpoint = 'https://login.test/register';
    const documents = {
      [RESOURCE_AT]: resource,
      [ISSUER_AT]: { ...issuer, registration_endpoint, token_endpoint_auth_methods_supported: methods },
      [registration_endpoint]: { client_id: 'new', client_secret: 'a secret' },
    };
    expect((await discoverIn(documents, { settings })).sendIn).toBe(sendIn);
  },
);
