import { useSyncExternalStore } from 'react';

/*
 * The key or token is kept in this tab's session storage and sent as a header. A cookie would go with requests that
 * other sites set off, and to every other port of this host.
 */
const NAME = 'tercet.credential';

const listeners = new Set<() => void>();
let reason: string | undefined;

export const credential = () => sessionStorage.getItem(NAME);

/** Why the person is not signed in, if it was not their wish. */
export const signedOutBecause = () => reason;

export function signIn(secret: string): void {
  sessionStorage.setItem(NAME, secret);
  changed();
}

export function signOut(because?: string): void {
  sessionStorage.removeItem(NAME);
  changed(because);
}

function changed(because?: string): void {
  reason = because;
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const useCredential = () => useSyncExternalStore(subscribe, credential);
