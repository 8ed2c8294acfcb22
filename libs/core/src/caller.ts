import { z } from 'zod';

/** Who is calling. It never holds their credential. */
export interface Caller {
  /** `key:<id>`, `jwt:<issuer id>/<subject>`, `proxy:<user>`, a DID, `local` or `anonymous`. */
  readonly id: string;
  readonly groups: readonly string[];
  readonly scopes: readonly string[];
}

export const ANONYMOUS: Caller = { id: 'anonymous', groups: [], scopes: [] };
export const LOCAL: Caller = { id: 'local', groups: [], scopes: [] };

export function isAnonymous(caller: Caller): boolean {
  return caller.id === ANONYMOUS.id;
}

/** One entry in a list of who may do something. */
export const principal = z
  .string()
  .regex(/^(?:anyone|local|(?:key|proxy|group|scope):.+|jwt:[^/]+\/.+|did:[a-z0-9]+:[^*]+(?::\*)?)$/, {
    error:
      'expected key:<id>, jwt:<id>/<subject>, proxy:<user>, group:<name>, scope:<name>, a DID, local or anyone',
  });

/** Every entry that would name this caller. */
export function principalsOf({ id, groups, scopes }: Caller): string[] {
  const names = [
    'anyone',
    id,
    ...groups.map((name) => `group:${name}`),
    ...scopes.map((name) => `scope:${name}`),
  ];
  if (id.startsWith('did:')) {
    const segments = id.split(':');
    for (let end = 3; end < segments.length; end++) names.push(`${segments.slice(0, end).join(':')}:*`);
  }
  return names;
}

export function isAmong(caller: Caller, principals: readonly string[]): boolean {
  return principalsOf(caller).some((name) => principals.includes(name));
}
