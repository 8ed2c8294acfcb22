import { errors, jwtVerify } from 'jose';
import { decodeJson, isObject, mapJsonNumbers, messageOf, quote, TercetError } from '#core';
import type { Caller, JsonObject } from '#core';
import { withAllowedClaims } from '../claims.js';
import { ExpiredCredentialError, type SchemeDependencies } from '../scheme.js';
import { IssuerKeys } from './issuer-keys.js';
import { assertedCaller, badClaim, checkAudience, checkKind, claimAt } from './payload.js';
import { hasGroupOverage, InvalidTokenError, quoteAll } from './payload.js';
import { audiencesOf } from './resource.js';
import type { IssuerSettings } from './settings.js';

export interface VerifiedToken {
  readonly caller: Caller;
  readonly expiresAt: number;
}

/** Why a token passes or fails, for the operator. */
export type TokenExplanation =
  | (VerifiedToken & { readonly valid: true; readonly notes: readonly string[] })
  | { readonly valid: false; readonly reason: string };

export type VerifierDependencies = Pick<SchemeDependencies, 'publicUrl' | 'folder' | 'outbound' | 'log'>;

/** How far an issuer's clock may be ahead. It applies to `nbf`, but not to `exp`. */
export const CLOCK_SKEW_SECONDS = 30;

/** Anyone can send a token, so each warning is logged once a minute, and only so many different ones. */
const WARNING_WINDOW_MS = 60_000;
const MAX_WARNINGS = 20;

const GROUP_OVERAGE =
  'The issuer left the groups out of a token, as there are too many, so its caller has none. Have it send only the groups or roles that are assigned to this application.';

/** Checks tokens against their issuers' keys. This module is loaded when the first token comes. */
export class JwtVerifier {
  private readonly keys = new Map<string, IssuerKeys>();
  private warnings = { logged: new Set<string>(), until: 0 };

  constructor(private readonly dependencies: VerifierDependencies) {}

  /** Returns nothing if the text is not a JWT. The log says why one is refused. */
  async verify(token: string, issuers: readonly IssuerSettings[]): Promise<VerifiedToken | undefined> {
    const payload = payloadOf(token);
    if (!payload) return undefined;
    try {
      const { caller, expiresAt, settings } = await this.check(token, payload, issuers);
      if (hasGroupOverage(payload, settings)) this.warn({ caller: caller.id }, GROUP_OVERAGE);
      return { caller, expiresAt };
    } catch (error) {
      if (error instanceof InvalidTokenError)
        this.warn({ iss: quoteAll(payload.iss), reason: error.reason }, 'A token was refused.');
      throw error;
    }
  }

  /** Makes the same checks as `verify`, and also says what was ignored in a token that passes. */
  async explain(token: string, issuers: readonly IssuerSettings[]): Promise<TokenExplanation> {
    const payload = payloadOf(token);
    if (!payload) return { valid: false, reason: 'It has the form of a JWT, but its claims cannot be read.' };
    try {
      const { caller, expiresAt, settings } = await this.check(token, payload, issuers);
      return { valid: true, caller, expiresAt, notes: notesOn(payload, settings, caller) };
    } catch (error) {
      if (!(error instanceof TercetError)) throw error;
      return {
        valid: false,
        reason: error instanceof InvalidTokenError ? error.reason : messageOf(error.cause ?? error),
      };
    }
  }

  private async check(token: string, payload: JsonObject, issuers: readonly IssuerSettings[]) {
    const settings = issuerOf(payload, issuers);
    // A key set holds public keys only, so jose refuses "none" and the shared-secret algorithms.
    const verified = await jwtVerify(token, this.keysOf(settings).find, {
      requiredClaims: ['exp'],
      clockTolerance: CLOCK_SKEW_SECONDS,
    }).catch((error: unknown) => {
      throw toAuthError(error);
    });
    checkKind(payload, settings);
    checkAudience(payload, audiencesOf(settings, this.dependencies.publicUrl));
    const expiresAt = (verified.payload.exp ?? 0) * 1000;
    if (expiresAt <= Date.now()) throw expired();
    return { caller: withAllowedClaims(assertedCaller(payload, settings), settings), expiresAt, settings };
  }

  private keysOf({ issuer, jwksUri, jwksFile }: IssuerSettings): IssuerKeys {
    const name = JSON.stringify([issuer, jwksUri, jwksFile]);
    const keys = this.keys.get(name) ?? new IssuerKeys({ issuer, jwksUri, jwksFile }, this.dependencies);
    this.keys.set(name, keys);
    return keys;
  }

  private warn(fields: object, message: string): void {
    if (Date.now() >= this.warnings.until)
      this.warnings = { logged: new Set(), until: Date.now() + WARNING_WINDOW_MS };
    const { logged } = this.warnings;
    const line = JSON.stringify(fields);
    if (logged.has(line) || logged.size >= MAX_WARNINGS) return;
    logged.add(line);
    this.dependencies.log.warn(fields, message);
  }
}

/** A number that a double cannot hold becomes its text. jose would round it, and make one tenant's id another's. */
function payloadOf(token: string): JsonObject | undefined {
  const [, encoded = ''] = token.split('.');
  try {
    const payload = mapJsonNumbers(
      decodeJson(Buffer.from(encoded, 'base64url').toString()),
      ({ text }) => text,
    );
    return isObject(payload) ? payload : undefined;
  } catch {
    return undefined;
  }
}

function issuerOf({ iss }: JsonObject, issuers: readonly IssuerSettings[]): IssuerSettings {
  // Google documents that its tokens may leave the scheme out.
  const found = issuers.find(({ issuer }) => issuer === iss || issuer.replace(/^https?:\/\//, '') === iss);
  if (found) return found;
  const known = issuers.map(({ issuer }) => quote(issuer)).join(' and ') || 'no issuer';
  throw badClaim(
    'iss',
    `Its "iss" is ${quoteAll(iss)}, and auth.jwt has ${known}.${issuerHint(iss, issuers)}`,
  );
}

function issuerHint(iss: unknown, issuers: readonly IssuerSettings[]): string {
  if (typeof iss !== 'string') return '';
  if (issuers.some(({ issuer }) => issuer === `${iss}/` || `${issuer}/` === iss))
    return ' They differ in the final slash.';
  return iss.startsWith('https://sts.windows.net/')
    ? " This is a v1.0 token of Entra ID. For v2.0, set requestedAccessTokenVersion to 2 in the API's manifest."
    : '';
}

const expired = () => new ExpiredCredentialError('The token has expired.');

function toAuthError(cause: unknown): TercetError {
  if (cause instanceof TercetError) return cause;
  if (cause instanceof errors.JWTExpired) return expired();
  if (cause instanceof errors.JWTClaimValidationFailed) {
    const isEarly = cause.claim === 'nbf' && cause.reason === 'check_failed';
    const reason = isEarly
      ? 'Its "nbf" is in the future. Check the clocks.'
      : `It has no time in "${cause.claim}".`;
    return badClaim(cause.claim, reason);
  }
  const reason =
    cause instanceof errors.JWKSNoMatchingKey
      ? 'None of its issuer\'s keys has its "kid" and "alg".'
      : cause instanceof errors.JOSENotSupported
        ? 'It is not signed with a public-key algorithm, such as RS256.'
        : 'Its signature is wrong.';
  return new InvalidTokenError('The token is not signed by a key of its issuer.', reason);
}

/** What an operator may have expected of a token that passes, and will not get. */
function notesOn(payload: JsonObject, settings: IssuerSettings, caller: Caller): string[] {
  const asserted = assertedCaller(payload, settings);
  const ignored = (['groups', 'scopes'] as const).flatMap((list) => {
    const names = asserted[list].filter((name) => !caller[list].includes(name));
    return names.length > 0
      ? `Ignored, as the issuer's "${list}" lacks them: ${names.map(quote).join(', ')}.`
      : [];
  });
  if (hasGroupOverage(payload, settings)) return [GROUP_OVERAGE, ...ignored];
  const { groups, scopes, keep } = settings.claims;
  const absent = [groups, scopes ?? [], keep].flat().filter((name) => claimAt(payload, name) === undefined);
  if (absent.length === 0) return ignored;
  const present = Object.keys(payload).map(quote).join(', ');
  return [`It has no claim ${absent.map(quote).join(' or ')}. Its claims are ${present}.`, ...ignored];
}
