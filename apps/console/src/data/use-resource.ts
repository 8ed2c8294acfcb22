import { useEffect, useState } from 'react';
import { request, type Refusal } from './request.js';

export interface Resource<T> {
  /** Kept while a later request fails. */
  readonly data?: T;
  readonly error?: Refusal;
  readonly reload: () => void;
}

/** An answer that was slow to give is asked for less often, so that it takes at most this share of the time. */
const BUSY_SHARE = 0.1;
const LONGEST_PAUSE = 30_000;

/**
 * Loads a path, and again and again while the tab is in view.
 * @param interval Milliseconds between answers.
 * @param isFinal Whether an answer can no longer change.
 */
export function useResource<T>(path: string, interval: number, isFinal?: (data: T) => boolean): Resource<T> {
  const [state, setState] = useState<{ path: string; data?: T; error?: Refusal }>({ path });
  const [round, setRound] = useState(0);

  useEffect(() => {
    const ended = new AbortController();
    const { signal } = ended;
    let timer: number | undefined;

    function loadWhenInView() {
      if (!document.hidden) void load();
      else document.addEventListener('visibilitychange', loadWhenInView, { once: true, signal });
    }

    async function load() {
      const started = performance.now();
      const outcome = await request<T>(path, { signal }).then(
        (data) => ({ data, error: undefined }),
        (error: unknown) => ({ error: error as Refusal }),
      );
      if (signal.aborted) return;
      setState((before) => ({ ...(before.path === path && before), path, ...outcome }));
      if ('data' in outcome ? isFinal?.(outcome.data) : [400, 403, 404].includes(outcome.error.status))
        return;
      const rest = Math.min((performance.now() - started) / BUSY_SHARE, LONGEST_PAUSE);
      timer = window.setTimeout(loadWhenInView, Math.max(interval, rest));
    }

    void load();
    return () => {
      ended.abort();
      clearTimeout(timer);
    };
  }, [path, interval, isFinal, round]);

  return { ...(state.path === path && state), reload: () => setRound((count) => count + 1) };
}
