import { useState } from 'react';
import { AsyncContent, EmptyState } from '../components/async-content.js';
import { PageHeader } from '../components/containers.js';
import { FilterInput, SegmentedControl } from '../components/inputs.js';
import { Notice } from '../components/status.js';
import { ListingPage } from '../components/table.js';
import { Identifier } from '../components/text.js';
import { count, pluralize } from '../data/format.js';
import { usePage } from '../data/hooks.js';
import { linkTo, updateQuery, type Query } from '../data/route.js';
import type { Catalog } from '../data/types.js';
import { ToolTable } from './tool-table.js';
import { UpstreamList } from './upstream-list.js';
import { ViewAs, viewAsQuery } from './view-as.js';

interface Props {
  query: Query;
  seesTenants: boolean;
}

const TABS = [
  ['', 'Tools'],
  ['upstreams', 'Upstreams'],
] as const;

export function CatalogPage({ query, seesTenants }: Props) {
  const tab = query.tab === 'upstreams' ? query.tab : '';
  return (
    <>
      <PageHeader
        title="Catalog"
        description="Every tool, where it comes from, and who may reach it on each shell."
      />
      <SegmentedControl
        label="Part"
        options={TABS}
        value={tab}
        onChange={(next) => updateQuery({ tab: next })}
      />
      {tab ? <UpstreamList /> : <ToolList {...{ query, seesTenants }} />}
    </>
  );
}

function ToolList({ query, seesTenants }: Props) {
  const { q, only, cursor } = query;
  const filters = { ...viewAsQuery(query), q, only, cursor };
  const catalog = usePage<Catalog>('api/console/catalog', filters, 15_000, ({ tools }) => tools);
  // Kept while the next answer loads, which is when the suggestions are needed.
  const [callers, setCallers] = useState<readonly string[]>([]);
  if (catalog.data && catalog.data.callers !== callers) setCallers(catalog.data.callers);
  return (
    <>
      <div className="row">
        <FilterInput query={query} name="q" label="Search tools" />
        <ViewAs {...{ query, seesTenants }} suggestions={callers} />
        {query.as && (
          <SegmentedControl
            label="Show"
            options={[
              ['', 'All'],
              ['allowed', 'Reachable'],
              ['denied', 'Hidden'],
            ]}
            value={only ?? ''}
            onChange={(next) => updateQuery({ only: next })}
          />
        )}
      </div>
      <AsyncContent from={catalog}>{(data) => <Listing catalog={data} query={query} />}</AsyncContent>
    </>
  );
}

function Listing({ catalog, query }: { catalog: Catalog; query: Query }) {
  const { tools, viewers, problem, total, reachable, withheld, next_cursor } = catalog;
  const [viewer] = viewers;
  return (
    <>
      {problem && <Notice tone="warn">{problem}</Notice>}
      {viewer && (
        <Notice tone="busy">
          <Identifier>{viewer.caller.id}</Identifier> can reach {count(reachable)} of {count(total)}. To this
          caller, the others do not exist.
          {viewers.length > 1 &&
            ` ${viewers.length} keys with different rights share this id, and each is shown.`}
        </Notice>
      )}
      {withheld > 0 && (
        <p className="muted">
          Not listed here:{' '}
          <a href={linkTo('catalog', undefined, { tab: 'upstreams' })}>
            {pluralize(withheld, 'withheld tool')}
          </a>{' '}
          of upstreams.
        </p>
      )}
      <ListingPage
        page="catalog"
        query={query}
        next={next_cursor}
        empty={tools.length === 0 && <NoTools total={total} />}
      >
        <ToolTable {...{ catalog, query }} />
      </ListingPage>
    </>
  );
}

function NoTools({ total }: { total: number }) {
  return total > 0 ? (
    <EmptyState icon="search" title="No tool matches">
      The search looks at names, titles, descriptions and input fields.
    </EmptyState>
  ) : (
    <EmptyState icon="catalog" title="No tools yet">
      Name a file of tools under <code>modules</code>, or a server under <code>upstreams</code>.
    </EmptyState>
  );
}
