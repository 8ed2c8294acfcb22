import { useState } from 'react';
import { AsyncContent, EmptyState } from '../components/async-content.js';
import { PageHeader } from '../components/containers.js';
import { FilterInput } from '../components/inputs.js';
import { Badge, Notice } from '../components/status.js';
import { ShowMore, Table, type Column } from '../components/table.js';
import { Identifier } from '../components/text.js';
import { count } from '../data/format.js';
import { useResource } from '../data/hooks.js';
import { linkTo, withQuery, type Query } from '../data/route.js';
import type { Catalog } from '../data/types.js';
import { ToolBadges } from './tool-badges.js';
import { ViewAs, viewAsQuery } from './view-as.js';

type ListedTool = Catalog['tools'][number];

export function CatalogPage({ query, seesTenants }: { query: Query; seesTenants: boolean }) {
  const catalog = useResource<Catalog>(withQuery('api/console/catalog', viewAsQuery(query)), 15_000);
  // Kept from the last catalog: a half-typed name loads none, and that is when the suggestions are needed.
  const [callers, setCallers] = useState<readonly string[]>([]);
  if (catalog.data && catalog.data.callers !== callers) setCallers(catalog.data.callers);
  return (
    <>
      <PageHeader
        title="Catalog"
        description="Every tool, and whom the whitelist lets reach it on each shell."
      />
      <div className="row">
        <FilterInput query={query} name="q" label="Search tools" />
        <ViewAs {...{ query, seesTenants }} suggestions={callers} />
      </div>
      <AsyncContent from={catalog}>{(data) => <ToolTable catalog={data} query={query} />}</AsyncContent>
    </>
  );
}

function ToolTable({ catalog, query }: { catalog: Catalog; query: Query }) {
  const { tools, viewer } = catalog;
  const search = query.q?.toLowerCase() ?? '';
  const reachable = tools.filter(({ shells }) => shells.length > 0);
  const found = reachable.filter(({ name, summary }) => `${name} ${summary}`.toLowerCase().includes(search));
  if (tools.length === 0) {
    return (
      <EmptyState icon="catalog" title="No tools yet">
        Name a file of tools under <code>modules</code>, or a server under <code>upstreams</code>.
      </EmptyState>
    );
  }
  return (
    <>
      {viewer && (
        <Notice tone="busy">
          <Identifier>{viewer.id}</Identifier> can reach {count(reachable.length)} of {count(tools.length)}.
          To this caller, the others do not exist.
        </Notice>
      )}
      {found.length === 0 && reachable.length > 0 && (
        <EmptyState icon="search" title="No tool matches">
          The search looks at names, and at how descriptions begin.
        </EmptyState>
      )}
      {found.length > 0 && (
        <ShowMore all={found}>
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
        </ShowMore>
      )}
    </>
  );
}

function columnsFor({ rules, shells }: Catalog, query: Query): Column<ListedTool>[] {
  const grants = (tool: ListedTool) =>
    tool.rules.map((position) => {
      const rule = rules[position];
      const via = tool.shells.filter((shell) => rule?.via.includes(shell));
      return rule && <RuleSummary key={position} {...{ ...rule, via, shells }} />;
    });
  return [
    {
      title: 'Tool',
      layout: 'half',
      cell: ({ name, summary }) => (
        <>
          <a className="row-link" href={linkTo('catalog', name, query)}>
            <Identifier clip>{name}</Identifier>
          </a>
          <p className="muted clip">{summary}</p>
        </>
      ),
    },
    { title: 'Kind', layout: 'fit wide-only', cell: (tool) => <ToolBadges {...tool} /> },
    {
      title: 'Who may reach it',
      cell: (tool) =>
        tool.rules.length > 0 ? grants(tool) : <span className="muted">Nobody: no rule names it</span>,
    },
  ];
}

const MAX_NAMES_SHOWN = 4;

interface RuleSummaryProps {
  to: readonly string[];
  via: readonly string[];
  shells: readonly string[];
  when?: string;
  held?: boolean;
}

/** One rule: the shells that it opens, and to whom. */
function RuleSummary({ to, via, shells, when, held }: RuleSummaryProps) {
  return (
    <div className="grant">
      <span className="shells" role="img" aria-label={`On ${via.join(', ') || 'no shell'}`}>
        {shells.map((shell) => (
          <span key={shell} className={via.includes(shell) ? 'on' : undefined}>
            {shell}
          </span>
        ))}
      </span>
      <Identifier>{to.slice(0, MAX_NAMES_SHOWN).join(', ')}</Identifier>
      {to.length > MAX_NAMES_SHOWN && <span className="muted">and {to.length - MAX_NAMES_SHOWN} more</span>}
      {when && (
        <span className="muted">
          when <Identifier>{when}</Identifier>
        </span>
      )}
      {held && <Badge tone="warn">approval</Badge>}
    </div>
  );
}
