import { useMemo, useState } from 'react';
import type { Exception } from '#tasks';
import { Code, JsonCode } from '../components/code.js';
import { Card, Disclosure } from '../components/containers.js';
import { Badge } from '../components/status.js';
import { Identifier } from '../components/text.js';
import { count, duration } from '../data/format.js';
import type { TaskWithLog } from '../data/types.js';
import { timelineEntries, type TimelineEntry } from './timeline-entries.js';

const LATEST = 100;
const EARLIER_STEP = 1000;

/** The latest entries, so that a long timeline still moves. Earlier ones come on request, and then stay. */
export function Timeline({ task }: { task: TaskWithLog }) {
  const { log, created_at, retry_of, retried_by, undo_of } = task;
  const entries = useMemo(
    () => timelineEntries({ log, created_at, retry_of, retried_by, undo_of }),
    [log, created_at, retry_of, retried_by, undo_of],
  );
  const [pinned, setPinned] = useState<number>();
  const first = pinned ?? Math.max(0, entries.length - LATEST);
  const items = useMemo(
    () => entries.slice(first).map((entry, index) => <TimelineItem key={first + index} {...entry} />),
    [entries, first],
  );
  return (
    <Card title="Timeline" aside="Since the task was made">
      <div className="padded stack">
        {first > 0 && (
          <div className="row">
            <button onClick={() => setPinned(Math.max(0, first - EARLIER_STEP))}>Show earlier</button>
            <span className="muted">
              The last {count(items.length)} of {count(entries.length)}
            </span>
          </div>
        )}
        <ol className="timeline">{items}</ol>
      </div>
    </Card>
  );
}

function TimelineItem({ elapsedMs, title, tone = 'plain', name, note, value, exception }: TimelineEntry) {
  const heading = (
    <>
      {title} {name && <Identifier>{name}</Identifier>}
    </>
  );
  return (
    <li className={tone}>
      <div>
        {value === undefined ? (
          heading
        ) : (
          <Disclosure summary={heading}>
            <JsonCode label={`${title} ${name ?? ''}`} value={value} />
          </Disclosure>
        )}
        {note && <p className="muted">{note}</p>}
        {exception && <ExceptionDetails exception={exception} />}
      </div>
      <span className="muted small">
        {elapsedMs === undefined ? <Badge>inherited</Badge> : `+${duration(elapsedMs)}`}
      </span>
    </li>
  );
}

export function ExceptionDetails({ exception: { message, stack } }: { exception: Exception }) {
  return (
    <div className="exception">
      <bdi>{message}</bdi>
      {stack && (
        <Disclosure summary="Stack">
          <Code label="Stack" text={stack} />
        </Disclosure>
      )}
    </div>
  );
}
