import type { Query } from '../data/route.js';
import { Filter } from '../parts/filter.js';

/** Callers whose groups and scopes come from a token or a proxy, and not from the configuration. */
const bringsClaims = (name = '') => /^(?:jwt|proxy|group|scope):/.test(name);

export function viewpointOf({ as, groups, scopes }: Query): Query {
  return bringsClaims(as) ? { as, groups, scopes } : { as };
}

export function ViewAs({ query, suggestions }: { query: Query; suggestions?: readonly string[] }) {
  return (
    <>
      <Filter
        {...{ query, suggestions }}
        name="as"
        icon="person"
        label="View as"
        placeholder="View as key:… or group:…"
      />
      {bringsClaims(query.as) && (
        <>
          <Filter query={query} name="groups" icon="person" label="With groups" />
          <Filter query={query} name="scopes" icon="person" label="With scopes" />
        </>
      )}
    </>
  );
}
