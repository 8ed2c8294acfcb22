import { LRUCache } from 'lru-cache';
import { TercetError, type Log, type Rate } from '#core';

interface Tally {
  readonly endsAt: number;
  failures: number;
  /** Until when no key that may be a guess is looked at. */
  pausedUntil: number;
}

/** What each wrong guess past the limit costs its address, which so gets twenty a second however many it sends at once. */
const PAUSE = 50;
const LONGEST_WAIT = 2000;

/**
 * Limits failed authentication for each address. Past the limit a failure gets 429, and guesses are slowed down, but
 * the address is not shut out, as good callers may share it. It counts in memory, as strangers must not be able to
 * make the store write.
 */
export class FailureLimit {
  private readonly tallies = new LRUCache<string, Tally>({ maxSize: 50_000, sizeCalculation: () => 1 });
  private lastPauseEnds = 0;

  constructor(
    private readonly rate: Rate,
    private readonly log: Log,
  ) {}

  /** Whether any address has to wait. */
  get isPausing(): boolean {
    return Date.now() < this.lastPauseEnds;
  }

  /** Counts a failure, and gives the error to answer it with if it is one too many. */
  count(address: string, isGuess: boolean): TercetError | undefined {
    const { calls, window } = this.rate;
    const now = Date.now();
    let tally = this.tallies.get(address);
    if (!tally || tally.endsAt <= now)
      this.tallies.set(address, (tally = { endsAt: now + window, failures: 0, pausedUntil: 0 }));
    if (++tally.failures <= calls) return undefined;
    if (tally.failures === calls + 1) this.log.warn({ address }, 'An address keeps failing to authenticate.');
    if (isGuess) this.lastPauseEnds = tally.pausedUntil = now + PAUSE;
    return this.refusal('are not valid, and', tally);
  }

  /**
   * Runs the check of a possible guess once its address is not paused. A right key waits like a wrong one.
   * @throws TercetError `rate_limited` if its turn does not come.
   */
  async inTurn<T>(address: string, check: () => T): Promise<Awaited<T>> {
    const deadline = Date.now() + LONGEST_WAIT;
    for (;;) {
      const tally = this.tallies.peek(address);
      const wait = (tally?.pausedUntil ?? 0) - Date.now();
      if (!tally || wait <= 0) return await check();
      if (tally.pausedUntil > deadline) throw this.refusal('were not checked, as', tally);
      await new Promise((resolve) => setTimeout(resolve, wait));
    }
  }

  private refusal(verdict: string, { endsAt }: Tally): TercetError {
    const limit = `the limit of ${this.rate.text} failed sign-ins (http.failedAuth)`;
    return new TercetError('rate_limited', `The credentials ${verdict} this address is past ${limit}.`, {
      retryAfterMs: Math.max(1, endsAt - Date.now()),
    });
  }
}
