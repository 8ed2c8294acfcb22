import { hash } from 'node:crypto';
import { authenticatedId, type CallerIdentity, type Store } from '#core';

/* All that upstreams store for a caller is in one index, so that it can be erased even after an upstream has gone. */

/** Each record has its own key, since an index gives only values. */
export interface CallerRecord {
  readonly key: string;
}

export const PAGE_SIZE = 100;

const indexOf = (caller: CallerIdentity) => `upstream-records/${authenticatedId(caller)}`;

/** The `indexes` of a record that belongs to the caller. */
export function callerIndex(caller: CallerIdentity, key: string): Record<string, string> {
  return { [indexOf(caller)]: hash('sha256', key).slice(0, 32) };
}

/** Removes a record and gives it. Of several processes that try at once, one gets it. */
export async function takeRecord<T extends CallerRecord>(store: Store, key: string): Promise<T | undefined> {
  let taken: T | undefined;
  await store.update<T>(key, (record) => (taken = record) && { remove: true });
  return taken;
}

/**
 * Removes a caller's sessions and grants, and counts them.
 * @param end Ends them at the upstreams that are still configured.
 */
export async function eraseCallerRecords(
  store: Store,
  caller: CallerIdentity,
  end: () => Promise<unknown>,
): Promise<number> {
  const count = await store.count(indexOf(caller));
  await end();
  for (let page; (page = await store.range<CallerRecord>(indexOf(caller), { limit: PAGE_SIZE })).length > 0;)
    for (const { value, revision } of page) await store.commit([{ remove: value.key, revision }]);
  return count;
}
