import type { Overview } from '../data/answers.js';
import { count, duration } from '../data/format.js';
import { linkTo } from '../data/route.js';
import { Card } from '../parts/card.js';
import { Name } from '../parts/name.js';
import { Table, type Column } from '../parts/table.js';

const COLUMNS: Column<Overview['busiest'][number]>[] = [
  {
    title: 'Tool',
    cell: ({ name }) => (
      <a
        className="whole"
        href={linkTo('audit', undefined, { q: name === '(unknown)' ? 'unknown_tool' : name })}
      >
        <Name>{name}</Name>
      </a>
    ),
  },
  { title: 'Calls', layout: 'figure', cell: ({ calls }) => count(calls) },
  {
    title: 'Errors',
    layout: 'figure',
    cell: ({ errors }) => <span className={errors > 0 ? 'toned bad' : 'muted'}>{count(errors)}</span>,
  },
  { title: 'Mean', layout: 'figure', cell: ({ totalMs, calls }) => duration(totalMs / calls) },
];

export function Busiest({ tools }: { tools: Overview['busiest'] }) {
  return (
    <Card title="Busiest tools" aside="This process, since its start">
      {tools.length > 0 ? (
        <Table label="Busiest tools" columns={COLUMNS} rows={tools} keyOf={({ name }) => name} />
      ) : (
        <p className="padded muted">
          No call yet. Try a tool from the <a href={linkTo('catalog')}>catalog</a>.
        </p>
      )}
    </Card>
  );
}
