import type { Store } from '#core';
import { DrivenStore } from './driven-store.js';
import type { StoreOptions } from './driver.js';

export type { StoreOptions };

/** Whether a location is a URL, as opposed to the path of a file. */
export function isStoreUrl(text: string): boolean {
  return /^[a-z][a-z\d+.-]+:\/\//i.test(text);
}

/** Opens the store at a location, loading only the driver that it needs. docs/stores.md lists the forms. */
export async function openStore(options: StoreOptions): Promise<Store> {
  const { openDriver } = await (isStoreUrl(options.location)
    ? import('./redis/driver.js')
    : import('./sqlite/driver.js'));
  return DrivenStore.open(options.log, (owner) => openDriver(options, owner));
}
