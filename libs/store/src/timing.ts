/** A write that has not started this long after it was sent is dropped, so none is applied after its rejection. */
export const WRITE_DEADLINE_MS = 1400;

/** A call that has no answer after this long is rejected. */
export const TIMEOUT_MS = 1750;

/** How often leases are renewed and what has expired is removed. */
export const UPKEEP_MS = 500;

export const PRESENCE_LEASE_MS = 3800;

/** A lapsed lease is kept for a while, since it may have lapsed only because the store was down. */
export const LAPSED_LEASE_KEPT_MS = 3_600_000;

/** Milliseconds on a clock that never jumps and, unlike `performance.now()`, is the same on every thread. */
export function monotonic(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}
