import { useState } from 'react';
import type { AuditRecord } from '#telemetry';
import { AsyncContent, EmptyState } from '../components/async-content.js';
import { PageHeader } from '../components/containers.js';
import { Notice, Status } from '../components/status.js';
import { ListingPage, Table, type Column } from '../components/table.js';
import { TaskLink } from '../components/task-link.js';
import { Identifier } from '../components/text.js';
import { dateAndTime, duration, ZONE } from '../data/format.js';
import { usePage } from '../data/hooks.js';
import type { Query } from '../data/route.js';
import type { ConsoleSession, Paged } from '../data/types.js';
import { AuditFilters } from './filters.js';
import { toneOf } from './outcomes.js';
import { RecordDialog } from './record-dialog.js';

interface AuditList extends Paged {
  readonly records: readonly AuditRecord[];
}

export function AuditPage({ query, session }: { query: Query; session: ConsoleSession }) {
  const { since, until, tool, outcome, tenant, caller, request, task, cursor } = query;
  const filters = { since, until, tool, outcome, tenant, caller, request, task };
  const page = usePage<AuditList>('api/audit', { ...filters, cursor }, 3000, ({ records }) => records);
  const [opened, open] = useState<AuditRecord>();
  const isFiltered = Object.values(filters).some(Boolean);
  const { seesTenants, staff, auditRetentionMs } = session;
  return (
    <>
      <PageHeader
        title="Audit"
        description={`The records of every process, latest first. Times are in ${ZONE}.`}
      />
      {auditRetentionMs === 0 && (
        <Notice tone="warn">
          No new records are stored, because of <code>audit.enabled</code> or <code>audit.retention</code>.
        </Notice>
      )}
      <AuditFilters {...{ query, seesTenants }} />
      <AsyncContent from={page}>
        {({ records, next_cursor }) => (
          <ListingPage
            page="audit"
            query={query}
            next={next_cursor}
            empty={
              records.length === 0 && (
                <EmptyState icon="audit" title={isFiltered ? 'No record matches' : 'No records yet'}>
                  {isFiltered
                    ? 'A filter must match in full.'
                    : 'Every call, refusal and decision leaves one.'}
                  {auditRetentionMs > 0 && ` Records are kept for up to ${duration(auditRetentionMs)}.`}
                </EmptyState>
              )
            }
          >
            <div className="card audit">
              <Table
                label="Audit records"
                columns={columnsFor(seesTenants, open)}
                rows={withKeys(records)}
                keyOf={({ key }) => key}
              />
            </div>
          </ListingPage>
        )}
      </AsyncContent>
      {opened && <RecordDialog record={opened} isStaff={staff} onClose={() => open(undefined)} />}
    </>
  );
}

/** Records have no ids, and the keyboard's focus must stay on its record when newer ones come. */
function withKeys(records: readonly AuditRecord[]) {
  const seen = new Map<string, number>();
  return records.map((record) => {
    const text = JSON.stringify(record);
    const twins = seen.get(text) ?? 0;
    seen.set(text, twins + 1);
    return { ...record, key: `${twins} ${text}` };
  });
}

function columnsFor(seesTenants: boolean, open: (record: AuditRecord) => void): Column<AuditRecord>[] {
  const tenant: Column<AuditRecord> = {
    title: 'Tenant',
    layout: 'fifth widest-only',
    cell: ({ tenant }) => tenant && <Identifier clip>{tenant}</Identifier>,
  };
  return [
    {
      title: 'Time',
      layout: 'fit muted',
      cell: (record) => (
        <button className="row-link" aria-haspopup="dialog" onClick={() => open(record)}>
          <time dateTime={new Date(record.time).toISOString()}>{dateAndTime(record.time)}</time>
        </button>
      ),
    },
    { title: 'Event', layout: 'fit wide-only', cell: ({ event }) => event },
    {
      title: 'Tool or route',
      layout: 'third',
      cell: ({ tool, requested, route, caller = '' }) => (
        <>
          <Identifier clip>{tool ?? requested ?? route ?? ''}</Identifier>
          <div className="narrow-only muted">
            <Identifier clip>{caller}</Identifier>
          </div>
        </>
      ),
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
    ...(seesTenants ? [tenant] : []),
    { title: 'Via', layout: 'fit widest-only muted', cell: ({ shell }) => shell?.toUpperCase() },
    {
      title: 'Task',
      layout: 'fit wide-only',
      cell: ({ taskId }) => taskId && <TaskLink id={taskId} />,
    },
    {
      title: 'Took',
      layout: 'numeric widest-only muted',
      cell: ({ durationMs }) => durationMs !== undefined && duration(durationMs),
    },
  ];
}
