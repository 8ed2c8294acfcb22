import type { ConsoleAnswers } from '#admin';
import { AsyncContent, EmptyState } from '../components/async-content.js';
import { Card, DescriptionList } from '../components/containers.js';
import { Status } from '../components/status.js';
import { ShowMore, Table, type Column } from '../components/table.js';
import { Identifier, Time } from '../components/text.js';
import { count, duration } from '../data/format.js';
import { useResource } from '../data/hooks.js';

type Upstreams = ConsoleAnswers['upstreams'];
type Upstream = Upstreams['upstreams'][number];
type Session = Extract<Upstream['sessions'], object>['latest'][number];

const STATES = {
  up: <Status tone="good">Up</Status>,
  connecting: <Status tone="busy">Connecting</Status>,
  down: <Status tone="bad">Down</Status>,
};

const WITHHELD_COLUMNS: Column<Upstream['withheld'][number]>[] = [
  { title: 'Withheld tool', layout: 'half', cell: ({ tool }) => <Identifier>{tool}</Identifier> },
  { title: 'Reason', cell: ({ reason }) => reason },
];

const SESSION_COLUMNS: Column<Session>[] = [
  {
    title: 'Session of',
    layout: 'half',
    cell: ({ caller: { id, tenant } }) => <Identifier>{tenant ? `${id} (${tenant})` : id}</Identifier>,
  },
  { title: 'Idle for', cell: ({ idleMs }) => (idleMs < 1000 ? 'under 1 s' : duration(idleMs)) },
];

export function UpstreamList() {
  return (
    <AsyncContent from={useResource<Upstreams>('api/console/upstreams', 3000)}>
      {({ upstreams }) =>
        upstreams.length > 0 ? (
          upstreams.map((upstream) => <UpstreamCard key={upstream.name} {...upstream} />)
        ) : (
          <EmptyState icon="catalog" title="No upstreams">
            Name an MCP server, an agent or an API under <code>upstreams</code> to serve its tools.
          </EmptyState>
        )
      }
    </AsyncContent>
  );
}

function describeSessions(sessions: Upstream['sessions']): string {
  if (sessions === 'unknown') return 'Unknown: the store does not answer';
  return sessions
    ? `${count(sessions.open)} open, of at most ${count(sessions.max)}`
    : 'Callers have none of their own';
}

function UpstreamCard({
  name,
  kind,
  state,
  tools,
  calls,
  failedCalls,
  lastError,
  withheld,
  sessions,
}: Upstream) {
  const latest = typeof sessions === 'object' ? sessions.latest : [];
  return (
    <Card title={name} aside={STATES[state]}>
      <div className="padded">
        <DescriptionList
          items={{
            Kind: kind,
            Tools: `${count(tools)} mounted, ${count(withheld.length)} withheld`,
            'Calls from this process': `${count(calls)}, of which ${count(failedCalls)} failed`,
            Sessions: describeSessions(sessions),
            'Last error': lastError && (
              <>
                {lastError.message}{' '}
                <span className="muted">
                  <Time at={lastError.at} />
                </span>
              </>
            ),
          }}
        />
      </div>
      {withheld.length > 0 && (
        <ShowMore all={withheld}>
          {(rows) => (
            <Table
              label={`Withheld tools of ${name}`}
              columns={WITHHELD_COLUMNS}
              rows={rows}
              keyOf={(_row, index) => index}
            />
          )}
        </ShowMore>
      )}
      {latest.length > 0 && (
        <Table
          label={`Sessions of ${name}`}
          columns={SESSION_COLUMNS}
          rows={latest}
          keyOf={(_row, index) => index}
        />
      )}
    </Card>
  );
}
