import { monotonic, PRESENCE_LEASE_MS } from './timing.js';

const GAP_MS = PRESENCE_LEASE_MS / 2;

/**
 * Keeps an outage from making every process look dead. When this process could not renew its own lease, the
 * others may not have been able to either, so they are judged as of then until they have had time to.
 */
export class Renewals {
  private last?: number;
  private gap?: { readonly from: number; readonly forgivenUntil: number };

  renewed(at: number): void {
    if (this.last !== undefined && at - this.last > GAP_MS) {
      this.gap = { from: this.trustedAt(at), forgivenUntil: at + PRESENCE_LEASE_MS };
    }
    this.last = at;
  }

  /** How many milliseconds ago a lease must have held for its process to count as alive. */
  lookback(now = monotonic()): number {
    return Math.ceil(now - this.trustedAt(now));
  }

  private trustedAt(now: number): number {
    if (this.last === undefined) return now;
    if (this.gap && this.last < this.gap.forgivenUntil) return this.gap.from;
    return now - this.last > GAP_MS ? this.last : now;
  }
}
