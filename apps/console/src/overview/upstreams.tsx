import type { Overview } from '../data/answers.js';
import { count } from '../data/format.js';
import { Badge, Status } from '../parts/badge.js';
import { Card } from '../parts/card.js';
import { Name } from '../parts/name.js';
import { Table, type Column } from '../parts/table.js';
import { Time } from '../parts/time.js';

type Upstream = Overview['upstreams'][number];

export const HEALTH = {
  up: { label: 'Up', tone: 'good' },
  connecting: { label: 'Connecting', tone: 'warn' },
  down: { label: 'Down', tone: 'bad' },
} as const;

const COLUMNS: Column<Upstream>[] = [
  { title: 'Upstream', layout: 'fifth', cell: ({ name }) => <Name clip>{name}</Name> },
  {
    title: 'State',
    layout: 'fit',
    cell: ({ state }) => <Status tone={HEALTH[state].tone}>{HEALTH[state].label}</Status>,
  },
  { title: 'Tools', layout: 'figure spare', cell: ({ tools }) => count(tools) },
  { title: 'Trouble', cell: (upstream) => <Trouble {...upstream} /> },
];

function Trouble({ withheld, skipped, lastError }: Upstream) {
  if (withheld + skipped === 0 && !lastError) return <span className="muted">None</span>;
  return (
    <>
      <div className="tags">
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
      <Table label="Upstreams" columns={COLUMNS} rows={upstreams} keyOf={({ name }) => name} />
    </Card>
  );
}
