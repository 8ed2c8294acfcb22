import { LRUCache } from 'lru-cache';
import { TercetError, type Log, type Rate } from '#core';

interface Tally {
  readonly endsAt: number;
  failures: number;
}

/**
 * Limits failed authentication for each address. It is asked only after credentials have failed, so it can never
 * lock out a good caller who shares an address with a bad one. It counts in memory, as strangers must not be able to
 * make the store write.
 */
export class FailureLimit {
  private readonly tallies = new LRUCache<string, Tally>({ maxSize: 50_000, sizeCalculation: () => 1 });

  constructor(
    private readonly rate: Rate,
    private readonly log: Log,
  ) {}

  /** Counts a failure, and gives the error to answer it with if it is one too many. */
  count(address: string): TercetError | undefined {
    const { calls, window, text } = this.rate;
    const now = Date.now();
    let tally = this.tallies.get(address);
    if (!tally || tally.endsAt <= now)
      this.tallies.set(address, (tally = { endsAt: now + window, failures: 0 }));
    if (++tally.failures <= calls) return undefined;
    if (tally.failures === calls + 1) this.log.warn({ address }, 'An address keeps failing to authenticate.');
    const message = `The credentials are not valid, and this address is past the limit of ${text} such requests`;
    return new TercetError('rate_limited', `${message} (http.failedAuth).`, {
      retryAfterMs: tally.endsAt - now,
    });
  }
}
