import { useState } from 'react';
import { Card } from '../components/containers.js';
import { SegmentedControl } from '../components/inputs.js';
import { Badge, Status } from '../components/status.js';
import { Table, type Column } from '../components/table.js';
import { Identifier, Time } from '../components/text.js';
import { count, duration } from '../data/format.js';
import { linkTo } from '../data/route.js';
import type { Overview } from '../data/types.js';

type ToolFigures = Overview['busiest'][number];

const percentile = (title: 'p50' | 'p95' | 'p99', layout = 'numeric'): Column<ToolFigures> => ({
  title,
  layout,
  cell: ({ [title]: ms }) => (ms === undefined ? <span className="muted">–</span> : duration(ms)),
});

const TOOL_COLUMNS: Column<ToolFigures>[] = [
  {
    title: 'Tool',
    layout: 'half',
    cell: ({ name }) => (
      <a
        className="row-link"
        href={linkTo('audit', undefined, name === '(unknown)' ? { outcome: 'unknown_tool' } : { tool: name })}
      >
        <Identifier clip>{name}</Identifier>
      </a>
    ),
  },
  { title: 'Calls', layout: 'numeric', cell: ({ calls }) => count(calls) },
  {
    title: 'Errors',
    layout: 'numeric',
    cell: ({ errors }) => <span className={errors > 0 ? 'toned bad' : 'muted'}>{count(errors)}</span>,
  },
  percentile('p50', 'numeric wide-only'),
  percentile('p95'),
  percentile('p99', 'numeric wide-only'),
];

const ORDERS = [
  ['busiest', 'Busiest'],
  ['failing', 'Most errors'],
] as const;

export function Tools(overview: Overview) {
  const [order, setOrder] = useState<'busiest' | 'failing'>('busiest');
  const tools = overview[order];
  return (
    <Card
      title="Tools"
      aside={<SegmentedControl label="Order" options={ORDERS} value={order} onChange={setOrder} />}
    >
      {tools.length > 0 ? (
        <Table label="Tools" columns={TOOL_COLUMNS} rows={tools} keyOf={({ name }) => name} />
      ) : order === 'failing' ? (
        <p className="padded muted">No error in this time.</p>
      ) : (
        <p className="padded muted">
          No call in this time. Try a tool from the <a href={linkTo('catalog')}>catalog</a>.
        </p>
      )}
      {overview.omitsTools && (
        <p className="padded muted small">
          So many tools are in use that these counts may be too low. The totals above are complete.
        </p>
      )}
    </Card>
  );
}

const PROCESS_COLUMNS: Column<NonNullable<Overview['processes']>[number]>[] = [
  {
    title: 'Host',
    layout: 'half',
    cell: ({ host, pid, startedAt, isSilent }) => (
      <>
        <span className="clip" title={host}>
          <Status tone={isSilent ? 'warn' : 'good'}>{host}</Status>
        </span>
        <span className="muted small">
          pid {pid}, started <Time at={startedAt} />
        </span>
      </>
    ),
  },
  {
    title: 'Runs',
    cell: ({ parts }) => (
      <div className="tags">
        {parts.map((part) => (
          <Badge key={part}>{part}</Badge>
        ))}
      </div>
    ),
  },
  {
    title: 'Calls',
    layout: 'numeric',
    cell: ({ calls = 0, isSilent }) => (isSilent ? <Badge tone="warn">Not reporting</Badge> : count(calls)),
  },
];

export function Processes({ processes }: Pick<Overview, 'processes'>) {
  return (
    <Card title="Processes" aside="All that are alive on the store">
      {processes ? (
        <Table label="Processes" columns={PROCESS_COLUMNS} rows={processes} keyOf={({ id }) => id} />
      ) : (
        <p className="padded muted">Unknown while the store is down.</p>
      )}
    </Card>
  );
}

type Upstream = Overview['upstreams'][number];

export const HEALTH = {
  up: { label: 'Up', tone: 'good' },
  connecting: { label: 'Connecting', tone: 'warn' },
  down: { label: 'Down', tone: 'bad' },
} as const;

const UPSTREAM_COLUMNS: Column<Upstream>[] = [
  { title: 'Upstream', layout: 'fifth', cell: ({ name }) => <Identifier clip>{name}</Identifier> },
  {
    title: 'State',
    layout: 'fit',
    cell: ({ state }) => <Status tone={HEALTH[state].tone}>{HEALTH[state].label}</Status>,
  },
  { title: 'Tools', layout: 'numeric wide-only', cell: ({ tools }) => count(tools) },
  { title: 'Trouble', cell: (upstream) => <UpstreamProblems {...upstream} /> },
];

function UpstreamProblems({ withheld, skipped, downElsewhere, lastError }: Upstream) {
  if (withheld + skipped + downElsewhere === 0 && !lastError) return <span className="muted">None</span>;
  return (
    <>
      <div className="tags">
        {downElsewhere > 0 && (
          <Badge tone="bad">Down for {count(downElsewhere)} of the other processes</Badge>
        )}
        {withheld > 0 && (
          <Badge tone="warn">{count(withheld)} withheld until reviewed with tercet lock</Badge>
        )}
        {skipped > 0 && <Badge>{count(skipped)} cannot be served</Badge>}
      </div>
      {lastError && (
        <p className="muted">
          <Time at={lastError.at} />: <bdi>{lastError.message}</bdi>
        </p>
      )}
    </>
  );
}

export function Upstreams({ upstreams }: Overview) {
  if (upstreams.length === 0) return null;
  return (
    <Card title="Upstreams" aside="As this process finds them">
      <Table label="Upstreams" columns={UPSTREAM_COLUMNS} rows={upstreams} keyOf={({ name }) => name} />
    </Card>
  );
}
