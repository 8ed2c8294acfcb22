import type { ConsoleAnswers } from '#admin';
import { AsyncContent, EmptyState } from '../components/async-content.js';
import { Card, DescriptionList, PageHeader } from '../components/containers.js';
import { ShowMore, Table, type Column } from '../components/table.js';
import { Identifier } from '../components/text.js';
import { count } from '../data/format.js';
import { useResource } from '../data/hooks.js';
import { withQuery, type Query } from '../data/route.js';
import { Lease } from './lease.js';

type Described = ConsoleAnswers['agent'];
type Agent = NonNullable<Described['agent']>;

const COLUMNS: Column<Agent['actions'][number]>[] = [
  { title: 'Action', layout: 'half', cell: ({ action }) => <Identifier>{action}</Identifier> },
  {
    title: 'Description',
    cell: ({ description, endpoint }) => (
      <>
        <p dir="auto">{description}</p>
        {endpoint && <Identifier>{endpoint}</Identifier>}
      </>
    ),
  },
];

/** An agent's id may hold any character, so it is in the query. */
export function AgentPage({ query: { agent: id = '', ...filters } }: { query: Query }) {
  const described = useResource<Described>(
    withQuery('api/console/agent', { agent: id, tenant: filters.tenant }),
    3000,
  );
  return (
    <>
      <PageHeader title={id} parent={{ label: 'Directory', page: 'directory', query: filters }} />
      <AsyncContent from={described}>
        {({ agent }) =>
          agent ? (
            <AgentDetails {...agent} />
          ) : (
            <EmptyState icon="directory" title="This agent is not listed">
              It has left, or its lease has run out.
            </EmptyState>
          )
        }
      </AsyncContent>
    </>
  );
}

function AgentDetails(agent: Agent) {
  const { name, description, registrant, endpoint, protocol, actions } = agent;
  return (
    <>
      <Card title="About">
        <div className="padded stack">
          <strong dir="auto">{name}</strong>
          {description && (
            <p className="prose" dir="auto">
              {description}
            </p>
          )}
          <DescriptionList
            items={{
              Registrant: <Identifier>{registrant}</Identifier>,
              // Never a link: a registrant chose it.
              Endpoint: <Identifier>{endpoint}</Identifier>,
              Protocol: protocol,
              Lease: <Lease {...agent} />,
            }}
          />
        </div>
      </Card>
      <ShowMore all={actions}>
        {(rows) => (
          <Card title="Actions" aside={count(actions.length)}>
            <Table label="Actions" columns={COLUMNS} rows={rows} keyOf={({ action }) => action} />
          </Card>
        )}
      </ShowMore>
    </>
  );
}
