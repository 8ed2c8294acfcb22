import { z } from 'zod';
import type { JsonObject } from './json.js';

/**
 * Who is calling. It never holds their credential.
 *
 * @example
 * ```ts
 * const orders = await db.orders.find({ tenant: ctx.caller.tenant, region: ctx.caller.claims.region });
 * ```
 */
export interface Caller {
  /** `key:<id>`, `jwt:<issuer id>/<subject>`, `proxy:<user>`, a DID, `local` or `anonymous`. */
  readonly id: string;
  readonly groups: readonly string[];
  readonly scopes: readonly string[];
  /** The customer that they call for. The same id in two tenants is two callers. */
  readonly tenant?: string;
  /** The `claims` of their API key, or the claims of their token that its issuer's `claims.keep` names. */
  readonly claims: Readonly<JsonObject>;
  /** Where this caller is another gateway: the caller of its own for whom it calls. Their names mean nothing here. */
  readonly onBehalfOf?: Caller;
}

/** What tells one caller from another. */
export interface CallerIdentity extends Pick<Caller, 'id' | 'tenant'> {
  readonly onBehalfOf?: CallerIdentity;
}

/** Without groups, scopes and claims: for a record or a link, which need only say whose it is. */
export function identityOf({ id, tenant, onBehalfOf }: CallerIdentity): CallerIdentity {
  return { id, tenant, onBehalfOf: onBehalfOf && identityOf(onBehalfOf) };
}

/** A caller with no groups, scopes or claims, for work on what they own when they are not there. */
export function bareCaller({ id, tenant, onBehalfOf }: CallerIdentity): Caller {
  return { ...ANONYMOUS, id, tenant, onBehalfOf: onBehalfOf && bareCaller(onBehalfOf) };
}

export const ANONYMOUS: Caller = { id: 'anonymous', groups: [], scopes: [], claims: {} };
export const LOCAL: Caller = { id: 'local', groups: [], scopes: [], claims: {} };

export function isAnonymous(caller: Caller): boolean {
  return caller.id === ANONYMOUS.id;
}

/**
 * One string for a caller, under which to keep whatever belongs to them: the pair of tenant and id, and whom they call
 * for. It is part of the stored format. No two callers share one, whatever text they hold.
 */
export function qualifiedId(caller: CallerIdentity): string {
  const own = authenticatedId(caller);
  return caller.onBehalfOf ? JSON.stringify([own, qualifiedId(caller.onBehalfOf)]) : own;
}

/**
 * The same, whoever they call for. Limits are counted under it, or a gateway could get more by naming more callers.
 * It is also what an operator searches for and erases.
 */
export function authenticatedId({ id, tenant }: CallerIdentity): string {
  // No real id starts with a quotation mark or a bracket, but one that is typed into a search may.
  const isPlain = tenant === undefined && !id.startsWith('"') && !id.startsWith('[');
  return isPlain ? id : `${JSON.stringify(tenant ?? '')}/${id}`;
}

export function isSameCaller(a: CallerIdentity, b: CallerIdentity): boolean {
  return qualifiedId(a) === qualifiedId(b);
}

/** The header in which one gateway tells another who asked it, and the `typ` of the JWT there. */
export const ON_BEHALF_OF = { header: 'tercet-on-behalf-of', type: 'tercet-on-behalf-of+jwt' } as const;

/** Whom another gateway calls for, as people read it: `key:ada`, or past one more gateway `key:support for key:ada`. */
export function describeOnBehalfOf({ onBehalfOf }: CallerIdentity): string | undefined {
  if (!onBehalfOf) return undefined;
  return [authenticatedId(onBehalfOf), describeOnBehalfOf(onBehalfOf) ?? []].flat().join(' for ');
}

/** Whose data an operator may reach: everyone's, or one tenant's. Callers without a tenant count as one more tenant. */
export type TenantScope = 'all' | { readonly tenant: string | undefined };

export function isInScope(scope: TenantScope, { tenant }: Pick<Caller, 'tenant'>): boolean {
  return scope === 'all' || scope.tenant === tenant;
}

/** A tenant's name, whether it is written in the configuration or comes with a credential. */
export const tenantName = z.string().regex(/^(?!\s)[^\p{Cc}\p{Cs}]{1,256}(?<!\s)$/u, {
  error: "expected a tenant's name: 1 to 256 printable characters, with no space at either end",
});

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
