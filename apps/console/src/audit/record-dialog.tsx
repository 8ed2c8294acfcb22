import { useEffect, useId, useRef } from 'react';
import type { AuditRecord } from '#telemetry';
import { DescriptionList } from '../components/containers.js';
import { Notice } from '../components/status.js';
import { Identifier } from '../components/text.js';
import { count, dateAndTime, duration, zoneAt } from '../data/format.js';
import { linkTo } from '../data/route.js';
import { OUTCOMES, toneOf } from './outcomes.js';

interface Props {
  record: AuditRecord;
  /** Whether the reader may open the catalog. */
  isStaff: boolean;
  onClose: () => void;
}

/** Every field of a record. It is a dialog, since the list behind it moves as records come. */
export function RecordDialog({ record, isStaff, onClose }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const close = () => dialog.current?.close();
  useEffect(() => dialog.current?.showModal(), []);

  const { time, event, outcome, caller, tenant, tool, requestId, taskId, durationMs, dropped } = record;
  const groups = record.groups?.join(',');
  const name = (text?: string) => text && <Identifier>{text}</Identifier>;
  /** A link to the other records that have this value. */
  const search = (filter: string, value?: string) =>
    value && (
      <a href={linkTo('audit', undefined, { [filter]: value })} onClick={close}>
        {name(value)}
      </a>
    );
  const isRuledOut = outcome === 'denied' || outcome === 'forbidden';

  return (
    <dialog ref={dialog} className="card audit-record" aria-labelledby={id} onClose={onClose}>
      <div className="padded stack">
        <h2 id={id}>
          Audit record: {event}, {outcome}
        </h2>
        <Notice tone={toneOf(record)}>{OUTCOMES[outcome] ?? outcome}</Notice>
        <DescriptionList
          items={{
            Time: `${dateAndTime(time)} ${zoneAt(time)}`,
            UTC: new Date(time).toISOString(),
            'They were told': record.reason && <bdi>{record.reason}</bdi>,
            Tool: search('tool', tool),
            'Asked for': search('tool', record.requested),
            Route: name(record.route),
            Caller: search('caller', caller),
            'On behalf of': name(record.onBehalfOf),
            Groups: name(groups),
            Tenant: name(tenant),
            Subject: search('caller', record.subject),
            Address: name(record.address),
            Via: record.shell?.toUpperCase(),
            'Request id': search('request', requestId),
            'Task id': search('task', taskId),
            Took: durationMs !== undefined && duration(durationMs),
            'Records lost': dropped && count(dropped),
          }}
        />
        <div className="row end">
          {isStaff && isRuledOut && tool && (
            <a className="button" href={linkTo('catalog', tool, { as: caller, tenant, groups })}>
              Why not?
            </a>
          )}
          {taskId && (
            <a className="button" href={linkTo('tasks', taskId)}>
              Open the task
            </a>
          )}
          <button onClick={close}>Close</button>
        </div>
      </div>
    </dialog>
  );
}
