import type { Clock, Timer } from '../clock.js';

/** How often the timeout is looked at while a run waits with next to none of it left. */
const MIN_RECHECK_MS = 100;

interface TimedRun {
  /** The time spent in recorded waits, which does not count toward the timeout. */
  readonly waitedMs?: () => number;
  end(ending: { type: 'interrupt'; cause: 'timeout' }): void;
}

/**
 * Ends a run at its timeout. Returns the way to stop.
 * @param deadline The monotonic time of the timeout, for a run that never waits.
 */
export function endAtTimeout(run: TimedRun, clock: Clock, deadline: number): () => void {
  let timer: Timer;
  const arm = () => {
    const waitedMs = run.waitedMs?.() ?? 0;
    const remaining = deadline + waitedMs - clock.monotonic();
    const expire = () => {
      if ((run.waitedMs?.() ?? 0) > waitedMs) arm();
      else run.end({ type: 'interrupt', cause: 'timeout' });
    };
    timer = clock.setTimeout(expire, Math.max(remaining, waitedMs > 0 ? MIN_RECHECK_MS : 0));
  };
  arm();
  return () => clock.clearTimeout(timer);
}
