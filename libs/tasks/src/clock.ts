/** The engine reads the time and sets timers only through this, so that tests can control both. */
export interface Clock {
  /** Milliseconds since the epoch, for times that are stored. */
  now(): number;
  /** Milliseconds that never jump, for measuring within a process. */
  monotonic(): number;
  setTimeout(callback: () => void, ms: number): Timer;
  clearTimeout(timer: Timer | undefined): void;
}

export type Timer = NodeJS.Timeout | number;

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: performance.now.bind(performance),
  setTimeout,
  clearTimeout,
};

/** Resolves after `ms`, or as soon as the signal aborts. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clock.clearTimeout(timer);
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const timer = clock.setTimeout(wake, ms);
    signal?.addEventListener('abort', wake);
  });
}

/** Resolves when `work` has settled, either way, or after `ms` at the latest. */
export function withTimeout(clock: Clock, work: Promise<unknown>, ms: number): Promise<void> {
  return new Promise((resolve) => {
    const timer = clock.setTimeout(resolve, ms);
    const settled = () => {
      clock.clearTimeout(timer);
      resolve();
    };
    work.then(settled, settled);
  });
}

/** Runs `work` now, and again `intervalMs` after each time it ends, or at once if it gives `true`. Returns the way to stop. */
export function repeat(
  intervalMs: number,
  work: () => Promise<unknown>,
  clock = systemClock,
): () => Promise<void> {
  let timer: Timer | undefined;
  let current: Promise<void>;
  let stopped = false;
  const next = () => {
    let pauseMs = intervalMs;
    current = work()
      .then((hasMore) => {
        if (hasMore === true) pauseMs = 0;
      })
      .finally(() => {
        if (!stopped) timer = clock.setTimeout(next, pauseMs);
      });
  };
  next();
  return () => {
    stopped = true;
    clock.clearTimeout(timer);
    return current;
  };
}
