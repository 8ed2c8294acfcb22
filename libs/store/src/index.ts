import type { Store } from '#core';
import { DrivenStore } from './driven-store.js';
import type { StoreOptions } from './driver.js';

export type { StoreOptions };

/** Whether a location is a URL, as opposed to the path of a file. */
export function isStoreUrl(text: string): boolean {
  return /^[a-z][a-z\d+.-]+:\/\//i.test(text);
}

/** Loads only the driver that a location needs. */
export function loadDriver(location: string) {
  return isStoreUrl(location) ? import('./redis/driver.js') : import('./sqlite/driver.js');
}

/** docs/stores.md lists the forms of a location. */
export async function openStore(options: StoreOptions): Promise<Store> {
  const { openDriver } = await loadDriver(options.location);
  return DrivenStore.open(options.log, (owner) => openDriver(options, owner));
}
