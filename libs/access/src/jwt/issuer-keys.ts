import { setTimeout as sleep } from 'node:timers/promises';
import { createLocalJWKSet, errors, type JWTVerifyGetKey } from 'jose';
import { TercetError } from '#core';
import type { SchemeParts } from '../scheme.js';
import { fetchKeys, type KeyLocation } from './discovery.js';

const FRESH_FOR = 5 * 60_000;
/** How long keys outlast an issuer that cannot be reached. */
const USABLE_FOR = 24 * 3_600_000;
/** Anyone can send a token that names a new key, and must not be able to flood the issuer that way. */
const BETWEEN_FETCHES = 1000;

/** One issuer's keys. jose's own remote set would drop them in an outage, and refuse a new key for half a minute. */
export class IssuerKeys {
  private known?: { readonly find: JWTVerifyGetKey; readonly at: number };
  private fetching?: Promise<void>;
  private triedAt = -Infinity;
  private isDown = false;

  constructor(
    private readonly location: KeyLocation,
    private readonly parts: Pick<SchemeParts, 'outbound' | 'log'>,
  ) {}

  /** @throws TercetError `unavailable` if only the issuer could say, and it does not answer. */
  readonly find: JWTVerifyGetKey = async (header, token) => {
    if (this.age >= FRESH_FOR) {
      const refreshed = this.refresh();
      if (!this.isDown || this.age >= USABLE_FOR) await refreshed;
    }
    try {
      return await this.usable()(header, token);
    } catch (error) {
      if (!(error instanceof errors.JWKSNoMatchingKey)) throw error;
    }
    await this.refresh();
    if (this.isDown) throw unavailable();
    return this.usable()(header, token);
  };

  private get age(): number {
    return Date.now() - (this.known?.at ?? -Infinity);
  }

  private usable(): JWTVerifyGetKey {
    if (!this.known || this.age >= USABLE_FOR) throw unavailable();
    return this.known.find;
  }

  private refresh(): Promise<void> {
    return (this.fetching ??= this.fetch().finally(() => (this.fetching = undefined)));
  }

  private async fetch(): Promise<void> {
    const { outbound, log } = this.parts;
    const { issuer } = this.location;
    const pause = Math.min(this.triedAt + BETWEEN_FETCHES - Date.now(), BETWEEN_FETCHES);
    if (pause > 0) await sleep(pause, undefined, { ref: false });
    this.triedAt = Date.now();
    try {
      this.known = { find: createLocalJWKSet(await fetchKeys(this.location, outbound)), at: Date.now() };
      if (this.isDown) log.info({ issuer }, "The issuer's keys can be fetched again.");
      this.isDown = false;
    } catch (err) {
      if (!this.isDown) log.error({ issuer, err }, "The issuer's keys cannot be fetched.");
      this.isDown = true;
    }
  }
}

/** Not a 401, on which a client would throw away a token that may well be good. */
function unavailable(): TercetError {
  const message = 'The token cannot be checked, as its issuer does not answer. Try again shortly.';
  return new TercetError('unavailable', message, { retryAfterMs: BETWEEN_FETCHES });
}
