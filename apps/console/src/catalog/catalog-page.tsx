import { useState } from 'react';
import type { Catalog } from '../data/answers.js';
import { count } from '../data/format.js';
import { linkTo, withQuery, type Query } from '../data/route.js';
import { useResource } from '../data/use-resource.js';
import { Empty } from '../parts/empty.js';
import { Filter } from '../parts/filter.js';
import { Gradual } from '../parts/gradual.js';
import { Heading } from '../parts/heading.js';
import { Loaded } from '../parts/loaded.js';
import { Name } from '../parts/name.js';
import { Notice } from '../parts/notice.js';
import { Table, type Column } from '../parts/table.js';
import { Grant } from './grant.js';
import { Traits } from './traits.js';
import { ViewAs, viewpointOf } from './view-as.js';

type Listed = Catalog['tools'][number];

export function CatalogPage({ query }: { query: Query }) {
  const catalog = useResource<Catalog>(withQuery('api/console/catalog', viewpointOf(query)), 15_000);
  // Kept, since half a name is no caller and loads no catalog, which is just when suggestions are wanted.
  const [callers, setCallers] = useState<readonly string[]>([]);
  if (catalog.data && catalog.data.callers !== callers) setCallers(catalog.data.callers);
  return (
    <>
      <Heading title="Catalog" about="Every tool, and whom the whitelist lets reach it on each shell." />
      <div className="row">
        <Filter query={query} name="q" label="Search tools" />
        <ViewAs query={query} suggestions={callers} />
      </div>
      <Loaded from={catalog}>{(data) => <Listing catalog={data} query={query} />}</Loaded>
    </>
  );
}

function Listing({ catalog, query }: { catalog: Catalog; query: Query }) {
  const { tools, viewer } = catalog;
  const wanted = query.q?.toLowerCase() ?? '';
  const reachable = tools.filter(({ shells }) => shells.length > 0);
  const found = reachable.filter(({ name, summary }) => `${name} ${summary}`.toLowerCase().includes(wanted));
  if (tools.length === 0) {
    return (
      <Empty icon="catalog" title="No tools yet">
        Name a file of tools under <code>modules</code>, or a server under <code>upstreams</code>.
      </Empty>
    );
  }
  return (
    <>
      {viewer && (
        <Notice tone="busy">
          <Name>{viewer.id}</Name> can reach {count(reachable.length)} of {count(tools.length)}. To this
          caller, the others do not exist.
        </Notice>
      )}
      {found.length === 0 && reachable.length > 0 && (
        <Empty icon="search" title="No tool matches">
          The search looks at names, and at how descriptions begin.
        </Empty>
      )}
      {found.length > 0 && (
        <Gradual all={found}>
          {(rows) => (
            <div className="card">
              <Table
                label="Tools"
                columns={columnsFor(catalog, query)}
                rows={rows}
                keyOf={({ name }) => name}
              />
            </div>
          )}
        </Gradual>
      )}
    </>
  );
}

function columnsFor({ rules, shells }: Catalog, query: Query): Column<Listed>[] {
  const grants = (tool: Listed) =>
    tool.rules.map((position) => {
      const rule = rules[position];
      const via = tool.shells.filter((shell) => rule?.via.includes(shell));
      return rule && <Grant key={position} {...{ ...rule, via, shells }} />;
    });
  return [
    {
      title: 'Tool',
      layout: 'half',
      cell: ({ name, summary }) => (
        <>
          <a className="whole" href={linkTo('catalog', name, viewpointOf(query))}>
            <Name clip>{name}</Name>
          </a>
          <p className="muted clip">{summary}</p>
        </>
      ),
    },
    { title: 'Kind', layout: 'fit spare', cell: (tool) => <Traits {...tool} /> },
    {
      title: 'Who may reach it',
      cell: (tool) =>
        tool.rules.length > 0 ? grants(tool) : <span className="muted">Nobody: no rule names it</span>,
    },
  ];
}
