import type { Overview } from '../data/answers.js';
import { Badge, Status } from '../parts/badge.js';
import { Card } from '../parts/card.js';
import { Table, type Column } from '../parts/table.js';
import { Time } from '../parts/time.js';

const COLUMNS: Column<NonNullable<Overview['members']>[number]>[] = [
  {
    title: 'Host',
    cell: ({ host, pid }) => (
      <>
        <Status tone="good">{host}</Status> <span className="muted">pid {pid}</span>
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
  { title: 'Started', layout: 'figure spare', cell: ({ startedAt }) => <Time at={startedAt} /> },
];

export function Processes({ members }: Pick<Overview, 'members'>) {
  return (
    <Card title="Processes" aside="All that are alive on the store">
      {members ? (
        <Table label="Processes" columns={COLUMNS} rows={members} keyOf={({ id }) => id} />
      ) : (
        <p className="padded muted">Unknown while the store is down.</p>
      )}
    </Card>
  );
}
