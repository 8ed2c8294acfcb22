import { LRUCache } from 'lru-cache';
import { authenticatedId, describeLimit, TercetError, windowAt } from '#core';
import type { Caller, LimitedRule, RateLimit, Rule, Store } from '#core';
import { digestOf, isQuota, nameQuotas } from './quota-names.js';

/** The rate limit of one rule. */
interface Limit {
  readonly rate: RateLimit;
  readonly digest: string;
  /** Tells a second allowance under the rule, such as that for completions, from the first. */
  readonly suffix: string;
  readonly isQuota: boolean;
  /** Each caller's latest bucket, so that most calls need not build a key to find it. */
  readonly latest: WeakMap<Caller, Bucket>;
}

/** What this process may still spend of one allowance in one window. */
interface Bucket {
  readonly limit: Limit;
  /** Whose allowance it is. */
  readonly owner: string;
  readonly startsAt: number;
  readonly endsAt: number;
  tokens: number;
  /** How much of the allowance all replicas have leased, as far as this one knows. */
  leased: number;
  leasing?: Promise<void>;
  /** How many calls are waiting for a token. One lease of a quota is for them all. */
  waiting: number;
}

/** A replica leases a twentieth of a limit at a time, which is also the most that it can leave unused. */
const LEASES_PER_WINDOW = 20;

/** What a process has leased is lost when it ends, and a quota is not renewed soon. So a small one is counted call by call. */
const LEASES_PER_QUOTA = 1000;

/** How long a call waits for the store. After one timeout no call waits, until the store answers again. */
const STORE_TIMEOUT_MS = 400;

/** Fixed windows, counted in the store so that replicas share them. Most calls spend a token already leased. */
export class RateLimiter {
  private readonly limits = new WeakMap<Rule, Limit>();
  private readonly buckets = new LRUCache<string, Bucket>({ maxSize: 200_000, sizeCalculation: () => 1 });
  private readonly quotaNames = new WeakMap<readonly Rule[], Promise<Map<string, string>>>();
  private isStoreAvailable = true;

  /** @param rulesInForce Gives the same array until the rules change. */
  constructor(
    private readonly store: Pick<Store, 'commit' | 'update'>,
    private readonly rulesInForce: () => readonly Rule[],
  ) {}

  /**
   * Takes a token for each rule that has a limit. If one of them refuses the call, no token is taken.
   * @param paid Rules under which the same call has spent already. A refusal gives those tokens back.
   */
  readonly spend = (
    caller: Caller,
    rules: readonly LimitedRule[],
    paid?: readonly LimitedRule[],
  ): Promise<void> | undefined => {
    const buckets = this.bucketsOf(caller, rules);
    if (buckets.some(isEmpty)) {
      const empty = buckets.filter(isEmpty);
      return this.refill(empty, paid ? this.bucketsOf(caller, paid) : []).then(() => {
        for (const bucket of empty) bucket.waiting--;
        return this.spend(caller, rules, paid);
      });
    }
    for (const bucket of buckets) bucket.tokens--;
    return undefined;
  };

  /** @throws TercetError `rate_limited` if any has nothing left to lease. */
  private refill(empty: readonly Bucket[], paid: readonly Bucket[]): Promise<unknown> {
    const [exhausted] = empty
      .filter(({ leased, limit }) => leased >= limit.rate.calls)
      .sort((a, b) => b.endsAt - a.endsAt);
    if (exhausted) {
      // If a window has ended since the call paid, the new one has nothing to give back.
      for (const bucket of paid) if (bucket.tokens < bucket.leased) bucket.tokens++;
      throw rateLimited(exhausted);
    }
    return Promise.all(
      empty.map((bucket) => {
        bucket.waiting++;
        return (bucket.leasing ??= this.lease(bucket).finally(() => (bucket.leasing = undefined)));
      }),
    );
  }

  private bucketsOf(caller: Caller, rules: readonly LimitedRule[]): Bucket[] {
    const buckets: Bucket[] = [];
    for (const rule of rules) {
      const bucket = rule.rateLimit && this.bucketOf(caller, this.limitOf(rule, rule.rateLimit));
      if (bucket && !buckets.includes(bucket)) buckets.push(bucket);
    }
    return buckets;
  }

  private bucketOf(caller: Caller, limit: Limit): Bucket {
    const now = Date.now();
    let bucket = limit.latest.get(caller);
    if (bucket && now < bucket.endsAt && now >= bucket.startsAt) return bucket;

    const owner = ownerOf(caller, limit.rate);
    const key = `${limit.digest}${limit.suffix}/${owner}`;
    const { startsAt, endsAt } = windowAt(limit.rate, now);
    bucket = this.buckets.get(key);
    if (bucket?.endsAt !== endsAt) {
      bucket = { limit, owner, startsAt, endsAt, tokens: 0, leased: 0, waiting: 0 };
      this.buckets.set(key, bucket);
    }
    limit.latest.set(caller, bucket);
    return bucket;
  }

  private limitOf(limited: LimitedRule, rate: RateLimit): Limit {
    let limit = this.limits.get(limited);
    if (!limit) {
      const { allowance, ...rule } = limited;
      const suffix = allowance ? ` ${allowance}` : '';
      limit = { rate, digest: digestOf(rule), suffix, isQuota: isQuota(rule), latest: new WeakMap() };
      this.limits.set(limited, limit);
    }
    return limit;
  }

  /** While the store is down calls go on, and each replica enforces the limit by itself. */
  private async lease(bucket: Bucket): Promise<void> {
    const { rate, isQuota } = bucket.limit;
    const block = isQuota
      ? Math.max(Math.ceil(rate.calls / LEASES_PER_QUOTA), bucket.waiting)
      : Math.ceil(rate.calls / LEASES_PER_WINDOW);
    const before = bucket.leased;
    const counting = this.count(bucket, block);
    const counted = this.isStoreAvailable ? await this.withTimeout(counting) : undefined;
    const total = Math.max(counted ?? 0, before + block);
    bucket.tokens += Math.max(0, Math.min(block, rate.calls - (total - block)));
    bucket.leased = Math.max(bucket.leased, total);
    // An answer that comes late still tells what the other replicas have taken.
    void counting.then((late = 0) => (bucket.leased = Math.max(bucket.leased, late)));
  }

  /** Resolves to the new total, or to nothing if the store is down. */
  private async count({ limit, owner, endsAt }: Bucket, amount: number): Promise<number | undefined> {
    const { calls, window } = limit.rate;
    try {
      const name = limit.isQuota ? await this.quotaName(limit) : limit.digest;
      const counter = { add: `rate/${endsAt}/${name}${limit.suffix}/${owner}`, ttl: window * 2 };
      const commit = await this.store.commit([{ ...counter, amount }]);
      this.isStoreAvailable = true;
      const [total = 0] = commit.applied ? commit.totals : [];
      // What is past the limit is never spent, and must not count if the quota is raised.
      const excess = Math.min(amount, total - calls);
      if (limit.isQuota && excess > 0) await this.store.commit([{ ...counter, amount: -excess }]);
      return total;
    } catch {
      this.isStoreAvailable = false;
      return undefined;
    }
  }

  private async quotaName({ digest }: Limit): Promise<string> {
    const rules = this.rulesInForce();
    const naming = this.quotaNames.get(rules) ?? nameQuotas(this.store, rules);
    this.quotaNames.set(rules, naming);
    try {
      return (await naming).get(digest) ?? digest;
    } catch (error) {
      this.quotaNames.delete(rules);
      throw error;
    }
  }

  private async withTimeout(counting: Promise<number | undefined>): Promise<number | undefined> {
    const total = await new Promise<number | undefined>((resolve) => {
      // If this process was blocked, the store's answer may be waiting in a socket. `setImmediate` lets it be read first.
      const timer = setTimeout(() => setImmediate(resolve, undefined), STORE_TIMEOUT_MS).unref();
      void counting.then(resolve).then(() => clearTimeout(timer));
    });
    if (total === undefined) this.isStoreAvailable = false;
    return total;
  }
}

const isEmpty = ({ tokens }: Bucket) => tokens === 0;

/** Callers with no tenant share one allowance, as if they were a tenant of their own. */
function ownerOf(caller: Caller, { per }: RateLimit): string {
  if (per === undefined) return authenticatedId(caller);
  return per === 'tenant' ? JSON.stringify(caller.tenant ?? null) : '';
}

function rateLimited({ limit, endsAt }: Bucket): TercetError {
  const retryAfterMs = Math.max(1, endsAt - Date.now());
  const when = limit.isQuota
    ? `at ${new Date(endsAt).toISOString()}`
    : `in ${Math.ceil(retryAfterMs / 1000)} s`;
  const message = `You are past the rate limit of ${describeLimit(limit.rate)}. Try again ${when}.`;
  return new TercetError('rate_limited', message, { retryAfterMs });
}
