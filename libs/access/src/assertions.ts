import { z } from 'zod';
import type { Caller } from '#core';

/** The settings of whoever vouches for callers: an issuer, or a proxy. */
export const assertable = {
  groups: z.array(z.string()).optional().describe('The groups that it may assert. Others are ignored.'),
  scopes: z.array(z.string()).optional().describe('The scopes that it may assert. Others are ignored.'),
};

export type Assertable = Partial<Pick<Caller, 'groups' | 'scopes'>>;

/** A caller, less whatever was said of them by someone with no right to say it. */
export function believed({ id, groups, scopes }: Caller, allowed: Assertable): Caller {
  return {
    id,
    groups: groups.filter((name) => allowed.groups?.includes(name) ?? true),
    scopes: scopes.filter((name) => allowed.scopes?.includes(name) ?? true),
  };
}
