import { hash } from 'node:crypto';
import { setImmediate as afterInput, setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { TercetError, type Caller, type Rate, type Rule, type Store } from '#core';

/** What this process may still spend of one caller's allowance in one window. */
interface Bucket {
  readonly counter: string;
  readonly rate: Rate;
  readonly endsAt: number;
  tokens: number;
  /** How much of the allowance all replicas have leased, as far as this one knows. */
  leased: number;
  leasing?: Promise<void>;
}

/** The rate limit of one rule. */
interface Limit {
  readonly name: string;
  /** A way to a caller's latest bucket that needs no key built. */
  readonly latest: WeakMap<Caller, Bucket>;
}

/** A replica leases this share of a limit at a time, which is also the most that it can leave unused. */
const BLOCKS = 20;

/** How long calls wait for a store that has stopped answering. After that none does, until it answers again. */
const PATIENCE = 400;

/** Fixed windows, counted in the store so that replicas share them. Most calls spend a token already leased. */
export class RateLimiter {
  private readonly limits = new WeakMap<Rule, Limit>();
  private readonly buckets = new LRUCache<string, Bucket>({ maxSize: 200_000, sizeCalculation: () => 1 });
  private isStoreAnswering = true;

  constructor(private readonly store: Pick<Store, 'commit'>) {}

  /** Takes a token under every rule that has a limit, or under none. */
  readonly spend = (caller: Caller, rules: readonly Rule[]): Promise<void> | undefined => {
    const buckets: Bucket[] = [];
    for (const rule of rules) {
      const bucket = rule.rateLimit && this.bucketOf(caller, rule, rule.rateLimit);
      if (bucket && !buckets.includes(bucket)) buckets.push(bucket);
    }
    if (buckets.some(isEmpty))
      return this.refill(buckets.filter(isEmpty)).then(() => this.spend(caller, rules));
    for (const bucket of buckets) bucket.tokens--;
    return undefined;
  };

  /** @throws TercetError `rate_limited` if any has nothing left to lease. */
  private refill(empty: readonly Bucket[]): Promise<unknown> {
    const [spent] = empty
      .filter(({ leased, rate }) => leased >= rate.calls)
      .sort((a, b) => b.endsAt - a.endsAt);
    if (spent) throw refusal(spent);
    return Promise.all(
      empty.map(
        (bucket) => (bucket.leasing ??= this.lease(bucket).finally(() => (bucket.leasing = undefined))),
      ),
    );
  }

  private bucketOf(caller: Caller, rule: Rule, rate: Rate): Bucket {
    const { name, latest } = this.limitOf(rule);
    const now = Date.now();
    let bucket = latest.get(caller);
    if (bucket && now < bucket.endsAt && now >= bucket.endsAt - rate.window) return bucket;

    const key = `${name}/${caller.id}`;
    const endsAt = now - (now % rate.window) + rate.window;
    bucket = this.buckets.get(key);
    if (bucket?.endsAt !== endsAt) {
      bucket = { counter: `rate/${endsAt}/${key}`, rate, endsAt, tokens: 0, leased: 0 };
      this.buckets.set(key, bucket);
    }
    latest.set(caller, bucket);
    return bucket;
  }

  /** Named by content, so that replicas agree, and neither a reload nor a new order of the rules resets anything. */
  private limitOf(rule: Rule): Limit {
    let limit = this.limits.get(rule);
    if (!limit) {
      limit = { name: hash('sha256', JSON.stringify(rule), 'base64url').slice(0, 16), latest: new WeakMap() };
      this.limits.set(rule, limit);
    }
    return limit;
  }

  /** While the store is down calls go on, and each replica keeps the limit by itself. */
  private async lease(bucket: Bucket): Promise<void> {
    const block = Math.ceil(bucket.rate.calls / BLOCKS);
    const before = bucket.leased;
    const counting = this.count(bucket, block);
    const counted = this.isStoreAnswering ? await this.patiently(counting) : undefined;
    const total = Math.max(counted ?? 0, before + block);
    bucket.tokens = Math.max(0, Math.min(block, bucket.rate.calls - (total - block)));
    bucket.leased = Math.max(bucket.leased, total);
    // An answer that comes late still tells what the other replicas have taken.
    void counting.then((late = 0) => (bucket.leased = Math.max(bucket.leased, late)));
  }

  private async count({ counter, rate }: Bucket, amount: number): Promise<number | undefined> {
    const commit = await this.store
      .commit([{ add: counter, amount, ttl: rate.window * 2 }])
      .catch(() => null);
    this.isStoreAnswering = commit !== null;
    return commit?.applied ? commit.totals[0] : undefined;
  }

  private async patiently(counting: Promise<number | undefined>): Promise<number | undefined> {
    // If it was this process that stood still, the answer is there and only has to be read.
    const timeUp = sleep(PATIENCE, undefined, { ref: false }).then(() => afterInput(undefined));
    const total = await Promise.race([counting, timeUp]);
    if (total === undefined) this.isStoreAnswering = false;
    return total;
  }
}

const isEmpty = ({ tokens }: Bucket) => tokens === 0;

function refusal({ rate, endsAt }: Bucket): TercetError {
  const retryAfterMs = Math.max(1, endsAt - Date.now());
  const message = `You are past the rate limit of ${rate.text}. Try again in ${Math.ceil(retryAfterMs / 1000)} s.`;
  return new TercetError('rate_limited', message, { retryAfterMs });
}
