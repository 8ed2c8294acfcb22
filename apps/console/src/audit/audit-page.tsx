import type { AuditRecord } from '#telemetry';
import { AsyncContent, EmptyState } from '../components/async-content.js';
import { PageHeader } from '../components/containers.js';
import { FilterInput } from '../components/inputs.js';
import { Status } from '../components/status.js';
import { Pager, Table, type Column } from '../components/table.js';
import { Identifier } from '../components/text.js';
import { duration, timeOfDay } from '../data/format.js';
import { usePage } from '../data/hooks.js';
import { linkTo, type Query } from '../data/route.js';
import type { Tone } from '../data/types.js';

function toneOf({ event, outcome }: AuditRecord): Tone {
  if (event === 'recovery' || event === 'gap') return 'warn';
  if (event === 'action' || outcome === 'task') return 'busy';
  return outcome === 'ok' ? 'good' : 'bad';
}

const COLUMNS: Column<AuditRecord>[] = [
  { title: 'Time', layout: 'fit muted', cell: ({ time }) => <time>{timeOfDay(time)}</time> },
  { title: 'Event', layout: 'fit wide-only', cell: ({ event }) => event },
  {
    title: 'Tool',
    layout: 'third',
    cell: ({ tool, requested }) => <Identifier clip>{tool ?? requested ?? ''}</Identifier>,
  },
  {
    title: 'Outcome',
    layout: 'fit',
    cell: (record) => <Status tone={toneOf(record)}>{record.outcome}</Status>,
  },
  {
    title: 'Caller',
    layout: 'third wide-only',
    cell: ({ caller = '' }) => <Identifier clip>{caller}</Identifier>,
  },
  { title: 'Via', layout: 'fit wide-only muted', cell: ({ shell }) => shell?.toUpperCase() },
  {
    title: 'Task',
    layout: 'fit wide-only',
    cell: ({ taskId }) =>
      taskId && (
        <a className="name" href={linkTo('tasks', taskId)}>
          {taskId.slice(0, 8)}
        </a>
      ),
  },
  {
    title: 'Took',
    layout: 'numeric wide-only muted',
    cell: ({ durationMs }) => durationMs !== undefined && duration(durationMs),
  },
];

const TENANT_COLUMN: Column<AuditRecord> = {
  title: 'Tenant',
  layout: 'fifth wide-only',
  cell: ({ tenant }) => tenant && <Identifier clip>{tenant}</Identifier>,
};

export function AuditPage({ query, seesTenants }: { query: Query; seesTenants: boolean }) {
  const columns = seesTenants ? [...COLUMNS.slice(0, 4), TENANT_COLUMN, ...COLUMNS.slice(4)] : COLUMNS;
  const { tool, outcome, tenant, caller, request, cursor } = query;
  const filters = { tool, outcome, tenant, caller, request, cursor };
  const page = usePage<{ records: AuditRecord[]; next_cursor?: string }>(
    'api/audit',
    filters,
    3000,
    ({ records }) => records,
  );
  const isFiltered = Object.values(filters).some(Boolean);
  return (
    <>
      <PageHeader title="Audit" description="The records of every process, latest first." />
      <div className="row">
        <FilterInput query={query} name="tool" label="Tool" />
        <FilterInput query={query} name="outcome" label="Outcome" />
        {seesTenants && <FilterInput query={query} name="tenant" label="Tenant" />}
        <FilterInput query={query} name="caller" icon="person" label="Caller" />
        <FilterInput query={query} name="request" label="Request id" />
      </div>
      <AsyncContent from={page}>
        {({ records, next_cursor }) => (
          <>
            {records.length > 0 ? (
              <div className="card">
                <Table
                  label="Audit records"
                  columns={columns}
                  rows={records}
                  keyOf={(_record, index) => index}
                />
              </div>
            ) : (
              <EmptyState icon="audit" title={isFiltered ? 'No record matches' : 'No records yet'}>
                Every call, refusal and decision leaves one, without its input or result.
              </EmptyState>
            )}
            <Pager page="audit" query={query} next={next_cursor} />
          </>
        )}
      </AsyncContent>
    </>
  );
}
