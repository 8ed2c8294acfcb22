import { QueryClient, useMutation, useQuery, useQueryClient } from '@tanstack/react-query';
import { useEffect, useRef, useState } from 'react';
import { request, serverTime, type ApiError } from './request.js';
import { updateQuery, withQuery, type Query } from './route.js';
import type { Paged } from './types.js';

export const createQueryClient = () =>
  new QueryClient({
    defaultOptions: {
      queries: {
        // A gateway on this machine answers even when the browser is offline.
        networkMode: 'always',
        // A failure is shown at once, and the next poll is the retry.
        retry: false,
        // A page that is opened again must not show what was true some minutes ago.
        gcTime: 0,
        // It would copy the exact numbers of `parseJson` into ordinary objects.
        structuralSharing: false,
      },
      // A write that waited for the network would run when nobody expects it.
      mutations: { networkMode: 'always' },
    },
  });

export interface Resource<T> {
  /** Kept while a later request fails. */
  readonly data?: T;
  readonly error?: ApiError;
  /** When `data` was loaded, if the request that should have renewed it has failed or is overdue. */
  readonly staleSince?: number;
  readonly reload: () => void;
}

const OVERDUE_MS = 4000;

/** A slow endpoint is polled less often, so that its requests take at most this share of the time. */
const MAX_BUSY_SHARE = 0.1;
const MAX_BACKOFF_MS = 10_000;

const isLasting = (error: ApiError) => [400, 403, 404].includes(error.status);

/** The milliseconds from a response to the next request. `false` ends the polling, for data that can no longer change. */
type Interval<T> = number | ((data?: T) => number | false);

/** Loads a path, and polls it while the tab is visible. */
export function useResource<T>(path: string, interval: Interval<T>): Resource<T> {
  return usePolling(path, (signal) => request<T>(path, { signal }), interval);
}

/** Like `useResource`, for data that takes more than one GET. `load` is given the data that it returned last. */
export function usePolling<T>(
  key: string,
  load: (signal: AbortSignal, previous?: T) => Promise<T>,
  interval: Interval<T>,
): Resource<T> {
  const tookMs = useRef(0);
  const query = useQuery<T, ApiError>({
    queryKey: [key],
    async queryFn({ signal, client, queryKey }) {
      const started = performance.now();
      const data = await load(signal, client.getQueryData<T>(queryKey));
      tookMs.current = performance.now() - started;
      return data;
    },
    refetchInterval({ state: { data, error } }) {
      if (error && isLasting(error)) return false;
      const intervalMs = typeof interval === 'number' ? interval : interval(error ? undefined : data);
      if (intervalMs === false) return false;
      return Math.max(intervalMs, Math.min(tookMs.current / MAX_BUSY_SHARE, MAX_BACKOFF_MS));
    },
  });
  const { data, dataUpdatedAt, errorUpdateCount, isFetching, refetch } = query;
  const isOverdue = useHasLasted(isFetching, OVERDUE_MS);

  // The library forgets the error of a query without data at each poll, which would make the page flicker.
  const [failure, setFailure] = useState<ApiError>();
  const error = query.error ?? (data === undefined && errorUpdateCount > 0 ? failure : undefined);
  if (error !== failure) setFailure(error);

  return {
    data,
    error,
    staleSince: data !== undefined && (error || isOverdue) ? serverTime(dataUpdatedAt) : undefined,
    reload: () => void refetch(),
  };
}

function useHasLasted(condition: boolean, ms: number): boolean {
  const [hasLasted, setHasLasted] = useState(false);
  useEffect(() => {
    if (!condition) return;
    const timer = setTimeout(() => setHasLasted(true), ms);
    return () => {
      clearTimeout(timer);
      setHasLasted(false);
    };
  }, [condition, ms]);
  return hasLasted;
}

/**
 * One page of a listing, at `query.cursor`. If a later page loses its last row, it goes back to the first.
 * One that never had any stays: the server looked no further for the page before, and this one says that there is no more.
 */
export function usePage<T extends Paged>(
  path: string,
  query: Query,
  intervalMs: number,
  rowsOf: (page: T) => readonly unknown[],
): Resource<T> {
  const page = useResource<T>(withQuery(path, query), intervalMs);
  const { data, error, reload } = page;
  const hasRows = data !== undefined && rowsOf(data).length > 0;
  const [cursorWithRows, setCursorWithRows] = useState<string>();
  if (hasRows && cursorWithRows !== query.cursor) setCursorWithRows(query.cursor);
  const isEmptied = data
    ? !hasRows && !data.next_cursor && cursorWithRows === query.cursor
    : error?.status === 400;
  const isPastTheEnd = Boolean(query.cursor) && isEmptied;
  useEffect(() => {
    if (isPastTheEnd) updateQuery({ cursor: undefined });
  }, [isPastTheEnd]);
  return isPastTheEnd ? { reload } : page;
}

/**
 * Tracks an action that the user starts: whether it is running, and why it last failed. Afterwards all that is on
 * screen is loaded again, after a failure too, since the action may have run.
 */
export function useAction() {
  const client = useQueryClient();
  const { mutate, isPending, error } = useMutation({
    mutationFn: (work: () => Promise<unknown>) => work(),
    onSettled: () => void client.invalidateQueries(),
  });
  // `isPending` is set a moment later, and a second click can come before that.
  const isRunning = useRef(false);
  function run(work: () => Promise<unknown>): void {
    if (isRunning.current) return;
    isRunning.current = true;
    mutate(() => work().finally(() => (isRunning.current = false)));
  }
  return { run, isBusy: isPending, error: error?.message };
}
