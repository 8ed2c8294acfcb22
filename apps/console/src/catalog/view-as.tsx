import type { Query } from '../data/route.js';
import { FilterInput } from '../components/inputs.js';

/** Callers whose groups and scopes come from a token or a proxy, and not from the configuration. */
const hasExternalClaims = (name = '') => /^(?:jwt|proxy|group|scope):/.test(name);
const mayHaveTenant = (name = '') => name.startsWith('key:') || hasExternalClaims(name);

export function viewAsQuery({ as, tenant, groups, scopes, claims }: Query): Query {
  return {
    as,
    ...(mayHaveTenant(as) && { tenant }),
    ...(hasExternalClaims(as) && { groups, scopes, claims }),
  };
}

interface ViewAsProps {
  query: Query;
  seesTenants: boolean;
  suggestions?: readonly string[];
}

export function ViewAs({ query, seesTenants, suggestions }: ViewAsProps) {
  return (
    <>
      <FilterInput
        {...{ query, suggestions }}
        name="as"
        icon="person"
        label="View as"
        placeholder="View as key:… or group:…"
      />
      {seesTenants && mayHaveTenant(query.as) && (
        <FilterInput query={query} name="tenant" icon="person" label="In tenant" />
      )}
      {hasExternalClaims(query.as) && (
        <>
          <FilterInput query={query} name="groups" icon="person" label="With groups" />
          <FilterInput query={query} name="scopes" icon="person" label="With scopes" />
          <FilterInput
            query={query}
            name="claims"
            icon="person"
            label="With claims"
            placeholder={'With claims, as {"region": "eu"}'}
          />
        </>
      )}
    </>
  );
}
