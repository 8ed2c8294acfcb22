import { useQueryClient, type QueryClient } from '@tanstack/react-query';
import { useSyncExternalStore } from 'react';

/** Each person who signs in has a query client of their own, so nothing is left for the next. */
const valuesByClient = new WeakMap<QueryClient, Map<string, unknown>>();
const listeners = new Set<() => void>();

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/**
 * State that outlasts its component, so that it is there again after Back, and an answer that comes meanwhile is not
 * lost. It is only in memory, since it holds inputs and results.
 */
export function useKeptState<T>(key: string, initial: T) {
  const client = useQueryClient();
  const values = valuesByClient.get(client) ?? new Map<string, unknown>();
  valuesByClient.set(client, values);
  if (!values.has(key)) values.set(key, initial);

  const get = () => values.get(key) as T;
  function set(value: T): void {
    values.set(key, value);
    for (const listener of listeners) listener();
  }
  return [useSyncExternalStore(subscribe, get), set, get] as const;
}
