import { ANONYMOUS, didYouMean, LOCAL, principal, quote, SetupError, type Caller } from '#core';
import { believed } from './assertions.js';
import { didCaller } from './did/settings.js';
import type { AuthSettings } from './schemes.js';

type Claims = Pick<Caller, 'groups' | 'scopes'>;

/**
 * The caller that a name would be under these settings, with no credential at hand.
 * @param claims What their token or their proxy would say of them.
 * @throws SetupError if nobody could be that caller.
 */
export function callerNamed(name: string, claims: Claims, auth: AuthSettings): Caller {
  const [, kind = name, rest = ''] = /^(\w+):(.*)$/.exec(name) ?? [];
  if (name !== ANONYMOUS.id && !principal.safeParse(name).success) {
    const hint = didYouMean(
      `key:${name}`,
      auth.apiKeys.map(({ id }) => `key:${id}`),
    );
    const forms =
      'key:<id>, jwt:<id>/<subject>, proxy:<user>, a DID, group:<name>, scope:<name>, local or anonymous';
    throw new SetupError(`${quote(name)} is not a caller. Write ${forms}.${hint}`);
  }
  const claimed = { id: name, ...claims };
  if (kind === 'group') return { ...claimed, groups: [...new Set([rest, ...claims.groups])] };
  if (kind === 'scope') return { ...claimed, scopes: [...new Set([rest, ...claims.scopes])] };
  if (kind === 'proxy') return believed(claimed, auth.proxy ?? notConfigured('proxy'));
  if (kind === 'jwt') return believed(claimed, withId(auth.jwt, rest.replace(/\/.*/, ''), 'auth.jwt'));

  if (claims.groups.length > 0 || claims.scopes.length > 0) {
    throw new SetupError(
      `The configuration alone gives ${name} groups and scopes. Leave out --group and --scope.`,
    );
  }
  if (kind === 'did') return didCaller(name, auth.did ?? notConfigured('did'));
  if (kind !== 'key') return name === LOCAL.id ? LOCAL : ANONYMOUS;
  const { groups, scopes } = withId(auth.apiKeys, rest, 'auth.apiKeys');
  return { id: name, groups, scopes };
}

/** Of several keys with one id, the last is taken for the newest. */
function withId<T extends { readonly id: string }>(
  entries: readonly T[],
  wanted: string,
  setting: string,
): T {
  const found = entries.findLast(({ id }) => id === wanted);
  if (found) return found;
  const hint = didYouMean(
    wanted,
    entries.map(({ id }) => id),
  );
  throw new SetupError(`Nothing in ${setting} has the id ${quote(wanted)}.${hint}`);
}

function notConfigured(kind: string): never {
  throw new SetupError(`The configuration has no auth.${kind}, so there is no such caller.`);
}
