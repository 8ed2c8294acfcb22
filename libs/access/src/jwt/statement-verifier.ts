import { errors, jwtVerify } from 'jose';
import { z } from 'zod';
import { jsonObject, ON_BEHALF_OF, tenantName, TercetError, type Caller } from '#core';
import type { SchemeDependencies } from '../scheme.js';
import { IssuerKeys } from './issuer-keys.js';
import { CLOCK_SKEW_SECONDS } from './verifier.js';

const statedCaller: z.ZodType<Caller> = z.object({
  // Approvers read it, so it has no characters that could hide or reorder others.
  id: z.string().regex(/^\P{C}{1,1024}$/u),
  groups: z.array(z.string()),
  scopes: z.array(z.string()),
  tenant: tenantName.optional(),
  claims: jsonObject,
  onBehalfOf: z.lazy(() => statedCaller).optional(),
});

/** Verifies other gateways' statements of who asked them, each by the keys at its own URL. */
export class StatementVerifier {
  private readonly keys = new Map<string, IssuerKeys>();

  constructor(private readonly dependencies: SchemeDependencies) {}

  /**
   * `iss` is not compared with the URL, which may be an internal one. The keys decide who signed.
   * @param host The name under which this gateway was reached, which need not be that of its `publicUrl`.
   * @throws TercetError `forbidden`, or `unavailable` if the keys cannot be fetched.
   */
  async verify(statement: string, url: string, host: string): Promise<Caller> {
    const { payload } = await jwtVerify(statement, this.keysAt(url).find, {
      typ: ON_BEHALF_OF.type,
      audience: [new URL(this.dependencies.publicUrl).origin, `http://${host}`, `https://${host}`],
      requiredClaims: ['exp'],
      clockTolerance: CLOCK_SKEW_SECONDS,
    }).catch((error: unknown) => {
      throw error instanceof errors.JOSEError ? invalid(error.message) : error;
    });
    const { data } = statedCaller.safeParse(payload.caller);
    if (!data) throw invalid('its "caller" claim does not describe a caller');
    return data;
  }

  private keysAt(url: string): IssuerKeys {
    const location = { issuer: url, jwksUri: `${url}/.well-known/jwks.json` };
    const keys = this.keys.get(url) ?? new IssuerKeys(location, this.dependencies);
    this.keys.set(url, keys);
    return keys;
  }
}

function invalid(why: string): TercetError {
  return new TercetError('forbidden', `The statement of who asked is not valid: ${why}.`);
}
