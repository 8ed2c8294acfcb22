import type { AuditRecord } from '#telemetry';
import type { Tone } from '../data/answers.js';
import { clock, duration } from '../data/format.js';
import { linkTo, type Query } from '../data/route.js';
import { useResource } from '../data/use-resource.js';
import { Status } from '../parts/badge.js';
import { Empty } from '../parts/empty.js';
import { Filter } from '../parts/filter.js';
import { Gradual } from '../parts/gradual.js';
import { Heading } from '../parts/heading.js';
import { Loaded } from '../parts/loaded.js';
import { Name } from '../parts/name.js';
import { Table, type Column } from '../parts/table.js';

function toneOf({ event, outcome }: AuditRecord): Tone {
  if (event === 'recovery') return 'warn';
  if (event === 'action' || outcome === 'task') return 'busy';
  return outcome === 'ok' ? 'good' : 'bad';
}

const COLUMNS: Column<AuditRecord>[] = [
  { title: 'Time', layout: 'fit muted', cell: ({ time }) => <time>{clock(time)}</time> },
  { title: 'Event', layout: 'fit spare', cell: ({ event }) => event },
  {
    title: 'Tool',
    layout: 'third',
    cell: ({ tool, requested }) => <Name clip>{tool ?? requested ?? ''}</Name>,
  },
  {
    title: 'Outcome',
    layout: 'fit',
    cell: (record) => <Status tone={toneOf(record)}>{record.outcome}</Status>,
  },
  { title: 'Caller', layout: 'third spare', cell: ({ caller = '' }) => <Name clip>{caller}</Name> },
  { title: 'Via', layout: 'fit spare muted', cell: ({ shell }) => shell?.toUpperCase() },
  {
    title: 'Task',
    layout: 'fit spare',
    cell: ({ taskId }) =>
      taskId && (
        <a className="name" href={linkTo('tasks', taskId)}>
          {taskId.slice(0, 8)}
        </a>
      ),
  },
  {
    title: 'Took',
    layout: 'figure spare muted',
    cell: ({ durationMs }) => durationMs !== undefined && duration(durationMs),
  },
];

export function AuditPage({ query }: { query: Query }) {
  const audit = useResource<AuditRecord[]>('api/console/audit', 3000);
  const words = query.q?.toLowerCase().split(' ') ?? [];
  const matches = (record: AuditRecord) => {
    const text = Object.values(record).join(' ').toLowerCase();
    return words.every((word) => text.includes(word));
  };
  return (
    <>
      <Heading title="Audit" about="The last records of this process only. The whole trail is in the logs." />
      <div className="row">
        <Filter
          query={query}
          name="q"
          label="Search records"
          placeholder="Tool, caller, outcome or request id"
        />
      </div>
      <Loaded from={audit}>
        {(records) =>
          records.some(matches) ? (
            <Gradual all={records.filter(matches)}>
              {(rows) => (
                <div className="card">
                  <Table
                    label="Audit records"
                    columns={COLUMNS}
                    rows={rows}
                    keyOf={(_record, index) => index}
                  />
                </div>
              )}
            </Gradual>
          ) : (
            <Empty icon="audit" title={records.length > 0 ? 'No record matches' : 'No records yet'}>
              Every call, refusal and decision leaves one, without its input or result.
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}
