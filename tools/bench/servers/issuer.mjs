import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';

/** An issuer that lasts as long as the run: the entry for auth.jwt, and a token of the usual size for jwt:corp/bench. */
export async function startIssuer() {
  const { publicKey, privateKey } = await generateKeyPair('RS256');
  const keys = JSON.stringify({ keys: [await exportJWK(publicKey)] });
  const server = createServer((_request, response) => response.setHeader('connection', 'close').end(keys));
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const claims = { iss: issuer, aud: 'bench', sub: 'bench', groups: ['staff', 'support'], scope: 'orders' };
  return {
    entry: { id: 'corp', issuer, audience: 'bench', jwksUri: issuer },
    token: await new SignJWT(claims)
      .setProtectedHeader({ alg: 'RS256' })
      .setExpirationTime('1d')
      .sign(privateKey),
  };
}
