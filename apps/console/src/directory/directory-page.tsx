import type { ConsoleAnswers } from '#admin';
import { AsyncContent, EmptyState } from '../components/async-content.js';
import { PageHeader } from '../components/containers.js';
import { FilterInput } from '../components/inputs.js';
import { Badge } from '../components/status.js';
import { ListingPage, Table, type Column } from '../components/table.js';
import { Identifier } from '../components/text.js';

import { usePage } from '../data/hooks.js';
import { linkTo, type Query } from '../data/route.js';
import { Lease } from './lease.js';

type Directory = ConsoleAnswers['directory'];
type Agent = Directory['agents'][number];

const columnsFor = (query: Query): Column<Agent>[] => [
  {
    title: 'Agent',
    layout: 'third',
    cell: ({ name, agentId, description }) => (
      <>
        <a className="row-link clip" href={linkTo('directory', undefined, { ...query, agent: agentId })}>
          <bdi>{name}</bdi> <span className="muted name">{agentId}</span>
        </a>
        <p className="muted clip" dir="auto">
          {description}
        </p>
      </>
    ),
  },
  {
    title: 'Actions',
    layout: 'fifth wide-only',
    cell: ({ actions, otherActions }) => (
      <div className="tags">
        {actions.map((action) => (
          <Badge key={action}>{action}</Badge>
        ))}
        {otherActions > 0 && <span className="muted">+{otherActions}</span>}
      </div>
    ),
  },
  {
    title: 'Registrant and endpoint',
    layout: 'third wide-only',
    // Never a link: a registrant chose it.
    cell: ({ registrant, endpoint }) => (
      <>
        <Identifier clip>{registrant}</Identifier>
        <p className="muted">
          <Identifier clip>{endpoint}</Identifier>
        </p>
      </>
    ),
  },
  { title: 'Lease', layout: 'fit', cell: (agent) => <Lease {...agent} /> },
];

export function DirectoryPage({ query, seesTenants }: { query: Query; seesTenants: boolean }) {
  const { action, tenant, cursor } = query;
  const directory = usePage<Directory>(
    'api/console/directory',
    { action, tenant, cursor },
    3000,
    ({ agents }) => agents,
  );
  return (
    <>
      <PageHeader
        title="Directory"
        description="Agents that have registered here. Each is listed until its lease runs out."
      />
      <div className="row">
        <FilterInput query={query} name="action" label="Action" placeholder="Action, by its whole name" />
        {seesTenants && (
          <FilterInput
            query={query}
            name="tenant"
            label="Tenant"
            placeholder="Tenant, to see its own directory"
          />
        )}
      </div>
      <AsyncContent from={directory}>
        {({ isOn, agents, next_cursor }) => (
          <ListingPage
            page="directory"
            query={query}
            next={next_cursor}
            empty={
              agents.length === 0 &&
              (isOn ? (
                <EmptyState icon="directory" title={action ? 'No agent offers that action' : 'No agents yet'}>
                  An agent registers with <code>POST /anp/register</code>.
                </EmptyState>
              ) : (
                <EmptyState icon="directory" title="The directory is off">
                  Name who may register under <code>directory.registrants</code> to turn it on.
                </EmptyState>
              ))
            }
          >
            <div className="card">
              <Table
                label="Agents"
                columns={columnsFor(query)}
                rows={agents}
                keyOf={({ agentId }) => agentId}
              />
            </div>
          </ListingPage>
        )}
      </AsyncContent>
    </>
  );
}
