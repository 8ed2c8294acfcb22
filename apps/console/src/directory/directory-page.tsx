import type { ConsoleAnswers } from '#host';
import { duration } from '../data/format.js';
import { withQuery, type Query } from '../data/route.js';
import { useResource } from '../data/use-resource.js';
import { Badge } from '../parts/badge.js';
import { Empty } from '../parts/empty.js';
import { Filter } from '../parts/filter.js';
import { Heading } from '../parts/heading.js';
import { Loaded } from '../parts/loaded.js';
import { Meter } from '../parts/meter.js';
import { Name } from '../parts/name.js';
import { Pager } from '../parts/pager.js';
import { Table, type Column } from '../parts/table.js';
import { useNow } from '../parts/time.js';

type Directory = ConsoleAnswers['directory'];
type Agent = Directory['agents'][number];

const COLUMNS: Column<Agent>[] = [
  {
    title: 'Agent',
    layout: 'third',
    cell: ({ name, agentId, description }) => (
      <>
        <p className="clip">
          <bdi>{name}</bdi> <span className="muted name">{agentId}</span>
        </p>
        <p className="muted clip">{description}</p>
      </>
    ),
  },
  {
    title: 'Actions',
    layout: 'fifth spare',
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
    layout: 'third spare',
    // Never a link: a registrant chose it.
    cell: ({ registrant, endpoint }) => (
      <>
        <Name clip>{registrant}</Name>
        <p className="muted">
          <Name clip>{endpoint}</Name>
        </p>
      </>
    ),
  },
  { title: 'Lease', layout: 'fit', cell: (agent) => <Lease {...agent} /> },
];

function Lease({ expiresAt, ttl }: Agent) {
  const left = Math.max(0, Date.parse(expiresAt) - useNow());
  return (
    <>
      <Meter label="Lease" value={left} max={ttl * 1000} />
      <p className="muted small">
        {left >= 1000 ? `${duration(left)} left of ${duration(ttl * 1000)}` : 'Running out'}
      </p>
    </>
  );
}

export function DirectoryPage({ query }: { query: Query }) {
  const { action, cursor } = query;
  const directory = useResource<Directory>(withQuery('api/console/directory', { action, cursor }), 3000);
  return (
    <>
      <Heading
        title="Directory"
        about="Agents that have registered here. Each is listed until its lease runs out."
      />
      <div className="row">
        <Filter query={query} name="action" label="Action" placeholder="Action, by its whole name" />
      </div>
      <Loaded from={directory}>
        {({ isOn, agents, next_cursor }) => (
          <>
            {agents.length > 0 ? (
              <div className="card">
                <Table label="Agents" columns={COLUMNS} rows={agents} keyOf={({ agentId }) => agentId} />
              </div>
            ) : isOn ? (
              <Empty icon="directory" title={action ? 'No agent offers that action' : 'No agents yet'}>
                An agent registers with <code>POST /anp/register</code>.
              </Empty>
            ) : (
              <Empty icon="directory" title="The directory is off">
                Name who may register under <code>directory.registrants</code> to turn it on.
              </Empty>
            )}
            <Pager page="directory" query={query} next={next_cursor} />
          </>
        )}
      </Loaded>
    </>
  );
}
