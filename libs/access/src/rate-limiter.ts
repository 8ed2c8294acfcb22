import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { TercetError, type Caller, type Rate, type Rule, type Store } from '#core';

/** What this process may still spend of one caller's allowance in one window. */
interface Bucket {
  readonly window: number;
  tokens: number;
  leased: number;
  exhausted: boolean;
  leasing?: Promise<void>;
}

/** A replica leases this share of a limit at a time, which is also the most that it can leave unused. */
const BLOCKS = 20;

/** Fixed windows, counted in the store so that replicas share them. Most calls spend a token already leased. */
export class RateLimiter {
  private readonly limits = new WeakMap<Rule, { name: string; buckets: LRUCache<string, Bucket> }>();

  constructor(private readonly store: Store) {}

  readonly spend = (caller: Caller, rules: readonly Rule[]): Promise<void> | undefined => {
    for (const [index, rule] of rules.entries()) {
      const waiting = rule.rateLimit && this.take(caller, rule, rule.rateLimit);
      if (waiting) return waiting.then(() => this.spend(caller, rules.slice(index)));
    }
    return undefined;
  };

  /** Takes a token, or returns a promise after which there may be one. */
  private take(caller: Caller, rule: Rule, rate: Rate): Promise<void> | undefined {
    const { name, buckets } = this.limitOf(rule);
    const now = Date.now();
    const window = Math.floor(now / rate.window);
    let bucket = buckets.get(caller.id);
    if (bucket?.window !== window)
      buckets.set(caller.id, (bucket = { window, tokens: 0, leased: 0, exhausted: false }));
    if (bucket.tokens > 0) {
      bucket.tokens--;
      return undefined;
    }
    if (!bucket.exhausted)
      return (bucket.leasing ??= this.lease(`rate/${name}/${window}/${caller.id}`, rate, bucket));
    const retryAfterMs = (window + 1) * rate.window - now;
    const message = `You are past the rate limit of ${rate.text}. Try again in ${Math.ceil(retryAfterMs / 1000)} s.`;
    throw new TercetError('rate_limited', message, { retryAfterMs });
  }

  private async lease(counter: string, rate: Rate, bucket: Bucket): Promise<void> {
    const block = Math.ceil(rate.calls / BLOCKS);
    const commit = await this.store
      .commit([{ add: counter, amount: block, ttl: rate.window * 2 }])
      .catch(() => null);
    // While the store is down calls go on, and each replica keeps the limit by itself.
    const total = (commit?.applied ? commit.totals[0] : undefined) ?? bucket.leased + block;
    bucket.tokens = Math.max(0, Math.min(block, rate.calls - (total - block)));
    bucket.leased += block;
    bucket.exhausted = total >= rate.calls;
    bucket.leasing = undefined;
  }

  private limitOf(rule: Rule) {
    let limit = this.limits.get(rule);
    if (!limit) {
      // Named by content, so that replicas agree and reordering the rules resets nothing.
      const name = hash('sha256', JSON.stringify(rule), 'base64url').slice(0, 16);
      limit = { name, buckets: new LRUCache({ maxSize: 100_000, sizeCalculation: () => 1 }) };
      this.limits.set(rule, limit);
    }
    return limit;
  }
}
