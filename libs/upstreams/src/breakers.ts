import { LRUCache } from 'lru-cache';
import { CircuitBreaker, rateLimited, TransportError } from '#clients';
import { isAnonymous, qualifiedId, TercetError, type Caller } from '#core';
import { OutboundError } from '#outbound';

/** A longer `Retry-After` is still passed on, but the upstream is asked again after this. */
const MAX_HOLD_MS = 5 * 60_000;

/** No request can cause this, so it is the one failure that may count against every caller. */
function isUnreachable(error: unknown): boolean {
  return error instanceof OutboundError
    ? error.reason === 'unreachable'
    : error instanceof TransportError && isUnreachable(error.cause);
}

/** One upstream's circuit breakers: one for all that cannot reach it, and one for each caller of each tool that fails. */
export class Breakers {
  private readonly shared = new CircuitBreaker({ isFailure: isUnreachable });
  private readonly failing = new LRUCache<string, { breaker: CircuitBreaker; retryAt?: number }>({
    maxSize: 10_000,
    sizeCalculation: () => 1,
  });

  get isReachable(): boolean {
    return this.shared.isClosed;
  }

  /**
   * Lets a call through. Its end must be given to the function that this returns: nothing, or its error.
   * @throws TercetError while a circuit is open, or the upstream has asked this caller to wait.
   */
  admit(tool: string, caller: Caller): (error?: unknown) => void {
    const { shared, failing } = this;
    const keyOf = () => `${tool} ${qualifiedId(caller)}`;
    const known = failing.size > 0 ? failing.get(keyOf()) : undefined;
    const waitMs = known?.retryAt ? known.retryAt - performance.now() : 0;
    if (waitMs > 0) throw rateLimited(waitMs);

    const isOwnProbe = known?.breaker.admit() ?? false;
    const recordOwn = (error?: unknown) => {
      known?.breaker.record(isOwnProbe, error);
      if (error === undefined) {
        if (failing.size > 0) failing.delete(keyOf());
      } else if (!isAnonymous(caller)) {
        // Anonymous callers are many people, and one must not shut out the rest.
        this.remember(keyOf(), error, known !== undefined);
      }
    };
    try {
      const isProbe = shared.admit();
      return (error) => {
        shared.record(isProbe, error);
        recordOwn(error);
      };
    } catch (error) {
      recordOwn(error);
      throw error;
    }
  }

  private remember(key: string, error: unknown, isCounted: boolean): void {
    if (error instanceof TercetError && error.retryAfterMs) {
      const retryAt = performance.now() + Math.min(error.retryAfterMs, MAX_HOLD_MS);
      this.failing.set(key, { breaker: new CircuitBreaker(), retryAt });
    } else if (error instanceof TransportError && !isCounted) {
      const entry = this.failing.get(key) ?? { breaker: new CircuitBreaker() };
      entry.breaker.record(false, error);
      this.failing.set(key, entry);
    }
  }
}
