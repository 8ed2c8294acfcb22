import { randomUUID } from 'node:crypto';
import { isAnonymous, type Caller } from '#core';
import type { Core } from '#host';

/** An id such as `key:alice`, `jwt:corp/ada`, a DID or `anonymous`, alone or with groups and scopes. */
export type TestCaller = string | Partial<Caller>;

/** Gives the headers with which a request to this gateway, and to no other, comes from any caller. */
export function credentials({
  authenticator,
  configuration,
}: Core): (who: TestCaller) => Record<string, string> {
  const callers = new Map<string | undefined, Caller>();
  authenticator.admit({ identify: ({ headers }) => callers.get(headers.authorization) });

  return (who): Record<string, string> => {
    const { id = 'key:test', ...given } = typeof who === 'string' ? { id: who } : who;
    const key = configuration.settings.auth.apiKeys.find((each) => `key:${each.id}` === id);
    const { groups = key?.groups ?? [], scopes = key?.scopes ?? [] } = given as Partial<Caller>;
    const caller = { id, groups, scopes };
    if (isAnonymous(caller)) return {};
    const authorization = `Bearer ${randomUUID()}`;
    callers.set(authorization, caller);
    return { authorization };
  };
}
