import { useEffect, useRef, useState } from 'react';
import type { TaskState } from '#core';
import type { BulkOutcome, BulkPage } from '#tasks';
import { ConfirmDialog } from '../components/confirm-dialog.js';
import { DescriptionList } from '../components/containers.js';
import { ProgressBar } from '../components/status.js';
import { Identifier } from '../components/text.js';
import { count, pluralize } from '../data/format.js';
import { request } from '../data/request.js';
import type { Query } from '../data/route.js';
import { STATE_DISPLAY, type Paged, type TaskList } from '../data/types.js';

const ACTIONS = {
  retry: { verb: 'Retry', kind: 'failed', appliesIn: (state: TaskState) => state === 'failed' },
  cancel: {
    verb: 'Cancel',
    kind: 'unfinished',
    appliesIn: (state: TaskState) => !STATE_DISPLAY[state].isFinal,
  },
};

/** What was on screen when the dialog opened. The live list does not change it. */
interface Selection {
  readonly action: keyof typeof ACTIONS;
  readonly filter: Query;
  readonly total: number;
  readonly countedAt: string;
}

export function BulkActions({ filter, list }: { filter: Query; list?: TaskList }) {
  const [selected, setSelected] = useState<Selection>();
  const states = (filter.state?.split(',') ?? Object.keys(STATE_DISPLAY)) as TaskState[];
  const buttons = (['retry', 'cancel'] as const).map((action) => {
    if (!list) return null;
    const { verb, kind, appliesIn } = ACTIONS[action];
    const total = states.filter(appliesIn).reduce((sum, state) => sum + list.counts[state], 0);
    return (
      total > 0 && (
        <button
          key={action}
          onClick={() => setSelected({ action, filter, total, countedAt: list.counted_at })}
        >
          {verb} {count(total)} {kind}
        </button>
      )
    );
  });
  return (
    <>
      {buttons}
      {selected && <BulkDialog {...selected} onClose={() => setSelected(undefined)} />}
    </>
  );
}

const OUTCOMES: Record<BulkOutcome, string> = {
  retried: 'Retried',
  canceled: 'Canceled',
  needs_force: 'Left, since a retry could repeat an effect',
  already_retried: 'Left, since they have a retry already',
  being_undone: 'Left, since they are being undone',
  part_of_another: 'Left, since they are part of another task',
  over_quota: 'Left, since their caller is at a quota',
  changed: 'Changed after the count',
};

const PAGE_SIZE = 100;

function BulkDialog({ action, filter, total, countedAt, onClose }: Selection & { onClose: () => void }) {
  const { verb, kind } = ACTIONS[action];
  const [tally, setTally] = useState<Partial<Record<BulkOutcome, number>>>();
  // After a failure, confirming again goes on from here.
  const position = useRef<{ left: number; cursor?: string }>({ left: total });
  const isClosed = useRef(false);
  useEffect(() => () => void (isClosed.current = true), []);
  const add = (outcome: BulkOutcome, amount: number) =>
    setTally((before) => ({ ...before, [outcome]: (before?.[outcome] ?? 0) + amount }));

  async function onConfirm(form: FormData) {
    const force = form.has('force') || undefined;
    while (position.current.left > 0 && !isClosed.current) {
      const { left, cursor } = position.current;
      const body = { ...filter, counted_at: countedAt, limit: Math.min(left, PAGE_SIZE), cursor, force };
      const { results, next_cursor } = await request<Paged & Pick<BulkPage, 'results'>>(
        `api/tasks/${action}`,
        {
          body,
          effect: 'idempotent',
        },
      );
      for (const { outcome } of results) add(outcome, 1);
      if (!next_cursor) add('changed', left - results.length);
      position.current = { left: next_cursor ? left - results.length : 0, cursor: next_cursor };
    }
  }

  const { id, state, tool, tenant, caller } = filter;
  const filters = Object.entries({ Id: id, State: state, Tool: tool, Tenant: tenant, Caller: caller });
  const handled = Object.values(tally ?? {}).reduce((sum, amount) => sum + amount, 0);
  const outcomes = tally && (
    <ul aria-label="Outcome">
      {Object.entries(OUTCOMES).map(([outcome, text]) => {
        const amount = tally[outcome as BulkOutcome];
        return amount ? (
          <li key={outcome}>
            {text}: <strong>{count(amount)}</strong>
          </li>
        ) : null;
      })}
    </ul>
  );
  return (
    <ConfirmDialog
      title={`${verb} ${pluralize(total, `${kind} task`)}?`}
      confirmLabel={`${verb} ${pluralize(total, 'task')}`}
      isDestructive={action === 'cancel'}
      report={outcomes}
      {...{ onConfirm, onClose }}
    >
      {filters.some(([, value]) => value) ? (
        <DescriptionList
          items={Object.fromEntries(
            filters.map(([label, value]) => [label, value && <Identifier>{value}</Identifier>]),
          )}
        />
      ) : (
        <p>No filter is set, so these are the tasks of every tool and caller.</p>
      )}
      <p>
        A task that comes or changes from now on is left as it is, and so is a called task or an undo.{' '}
        {action === 'retry' &&
          'So is one that has a retry already, and one whose retry could repeat an effect.'}
      </p>
      {action === 'retry' && (
        <label className="check">
          <input type="checkbox" name="force" />
          Also retry those that could repeat an effect. I have checked the systems that they act on.
        </label>
      )}
      {tally && (
        <div className="progress-line">
          <ProgressBar label="Progress" value={handled} max={total} />
          <span className="muted">
            {count(handled)} of {count(total)}. Going back stops it.
          </span>
        </div>
      )}
    </ConfirmDialog>
  );
}
