import { SetupError, type Store } from '#core';
import type { Copied, CopyProgress } from './copy/copy.js';
import { COPIED_KEY, UNFINISHED_COPY_KEY, type StoreOptions } from './driver.js';
import { DriverBackedStore } from './store.js';

export type { StoreOptions };

/**
 * Picks the driver for a location. docs/reference/stores.md lists the forms of a location.
 * To add a store, implement `Driver` in a folder beside `sqlite`, and add a line here.
 */
function driverFor(location: string) {
  if (/^postgres(ql)?:\/\//i.test(location))
    return {
      name: 'PostgreSQL',
      load: () => import('./postgres/driver.js'),
      loadScanner: () => import('./postgres/scanner.js'),
    };
  if (isStoreUrl(location))
    return {
      name: 'Redis',
      load: () => import('./redis/driver.js'),
      loadScanner: () => import('./redis/scanner.js'),
    };
  return {
    name: 'SQLite',
    load: () => import('./sqlite/driver.js'),
    loadScanner: () => import('./sqlite/scanner.js'),
  };
}

/** Whether a location is a URL, as opposed to the path of a file. */
export function isStoreUrl(text: string): boolean {
  return /^[a-z][a-z\d+.-]+:\/\//i.test(text);
}

/** The kind of store at a location, such as `Redis`. Unlike the location, it is safe to show. */
export function storeName(location: string): string {
  return driverFor(location).name;
}

/** Does ahead of `openStore` the slow things that touch no store: it imports the driver, and starts any thread. */
export async function prepareStore(location: string): Promise<void> {
  const driver: { openDriver: unknown; prepare?(): void } = await driverFor(location).load();
  driver.prepare?.();
}

export async function openStore(options: StoreOptions): Promise<Store> {
  const { openDriver } = await driverFor(options.location).load();
  const store = await DriverBackedStore.open(options.log, (context) => openDriver(options, context));
  try {
    const [unfinished, copied] = await Promise.all([store.get(UNFINISHED_COPY_KEY), store.get(COPIED_KEY)]);
    if (unfinished)
      throw new SetupError(
        'The store is a copy that has not finished. Let "tercet store copy" finish, or run it again.',
      );
    if (copied)
      throw new SetupError(
        `This ${storeName(options.location)} store has been copied to another, so its unfinished tasks would run twice. ` +
          'Set "store" to the copy. To move back, run "tercet store copy" into an empty store.',
      );
    return store;
  } catch (error) {
    await store.close();
    throw error;
  }
}

/**
 * Copies all that one store holds into an empty one, and verifies the copy. No process may be running on either, and
 * none can start on the source afterwards.
 */
export async function copyStore(
  from: StoreOptions,
  to: StoreOptions,
  onProgress: CopyProgress,
): Promise<Copied> {
  const [{ Contents }, { copyContents }] = await Promise.all([
    import('./copy/contents.js'),
    import('./copy/copy.js'),
  ]);
  const source = await Contents.open(from, driverFor(from.location));
  try {
    const target = await Contents.open(to, driverFor(to.location));
    return await copyContents(source, target, onProgress).finally(() => target.close());
  } finally {
    await source.close();
  }
}
