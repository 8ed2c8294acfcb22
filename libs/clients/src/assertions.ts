import { createECDH, createPrivateKey, hash, randomUUID, type KeyObject } from 'node:crypto';
import { ON_BEHALF_OF, qualifiedId, type Caller, type JsonObject, type Secrets } from '#core';

/** A type of its own keeps an assertion from passing as another kind of token: https://www.rfc-editor.org/rfc/rfc8725#section-3.11 */
const TYPE = 'tercet-assertion+jwt';
const LIFE_S = 60;
/** The subject of the gateway's own requests. No caller's id has this form. */
const GATEWAY = 'gateway';

/** A P-256 key from each secret, newest first. So all replicas have the same keys, and they rotate with the secrets. */
function keysOf(secrets: Secrets) {
  const toKey = (seed: Buffer) => {
    const curve = createECDH('prime256v1');
    curve.setPrivateKey(seed);
    const point = curve.getPublicKey();
    const [x, y] = [point.toString('base64url', 1, 33), point.toString('base64url', 33)];
    const kid = hash('sha256', point, 'base64url').slice(0, 22);
    return {
      d: seed.toString('base64url'),
      jwk: { kty: 'EC', crv: 'P-256', x, y, kid, alg: 'ES256', use: 'sig' },
    };
  };
  const [newest, ...older] = secrets.keys('upstream assertion');
  return [toKey(newest), ...older.map(toKey)] as const;
}

/** The JSON Web Key Set that verifies assertions. */
export function assertionKeys(secrets: Secrets): JsonObject {
  return { keys: keysOf(secrets).map(({ jwk }) => jwk) };
}

/** Signs, for each request to one server, a JWT that names its caller. */
export class Assertions {
  private readonly key: KeyObject;
  private readonly kid: string;

  constructor(
    private readonly gateway: { readonly publicUrl: string; readonly secrets: Secrets },
    private readonly url: string,
  ) {
    const [{ d, jwk }] = keysOf(gateway.secrets);
    this.key = createPrivateKey({ key: { ...jwk, d }, format: 'jwk' });
    this.kid = jwk.kid;
  }

  /** A bearer token, with which the gateway acts as the caller. */
  current(caller?: Caller): Promise<string> {
    // What the gateway says comes last, so that no kept claim can stand in for it.
    return this.sign(TYPE, {
      ...caller?.claims,
      aud: this.url,
      sub: caller ? qualifiedId(caller) : GATEWAY,
      tenant: caller?.tenant,
      groups: caller?.groups,
      scope: caller?.scopes.length ? caller.scopes.join(' ') : undefined,
    });
  }

  /** The header that tells another gateway who asked. Without a `sub`, the JWT in it cannot pass as a bearer token. */
  async onBehalfOf(caller: Caller): Promise<Record<string, string>> {
    const claims = { aud: new URL(this.url).origin, caller };
    return { [ON_BEHALF_OF.header]: await this.sign(ON_BEHALF_OF.type, claims) };
  }

  private async sign(typ: string, claims: object): Promise<string> {
    const { SignJWT } = await import('jose/jwt/sign');
    const now = Math.floor(Date.now() / 1000);
    const own = {
      iss: this.gateway.publicUrl,
      jti: randomUUID(),
      iat: now,
      nbf: undefined,
      exp: now + LIFE_S,
    };
    return new SignJWT({ ...claims, ...own })
      .setProtectedHeader({ alg: 'ES256', typ, kid: this.kid })
      .sign(this.key);
  }
}
