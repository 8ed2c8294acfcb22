import { useEffect, useState } from 'react';
import type { HeldCall } from '#tasks';
import type { TaskState } from '#core';
import { AsyncContent, EmptyState } from '../components/async-content.js';
import { JsonCode } from '../components/code.js';
import { ConfirmDialog } from '../components/confirm-dialog.js';
import { Card, DescriptionList, PageHeader } from '../components/containers.js';
import { Badge, Notice } from '../components/status.js';
import { ListingPage } from '../components/table.js';
import { shortId, TaskLink } from '../components/task-link.js';
import { Identifier, Time } from '../components/text.js';
import { usePage } from '../data/hooks.js';
import { request } from '../data/request.js';
import type { Query } from '../data/route.js';
import type { ApprovalList, ConsoleSession } from '../data/types.js';

interface ApprovalsPageProps {
  /** Shows only this task, as a link in a notification does. */
  id?: string;
  query: Query;
  session: ConsoleSession;
}

const CONFIRMATION_MS = 10_000;

export function ApprovalsPage({ id, query, session }: ApprovalsPageProps) {
  const inbox = usePage<ApprovalList>(
    'approvals',
    { task: id, limit: '20', cursor: query.cursor },
    3000,
    ({ approvals }) => approvals,
  );
  const [deciding, setDeciding] = useState<{ call: HeldCall; decision: Decision }>();
  const [confirmation, setConfirmation] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setConfirmation(undefined), CONFIRMATION_MS);
    return () => clearTimeout(timer);
  }, [confirmation]);

  function begin(call: HeldCall, decision: Decision) {
    setConfirmation(undefined);
    setDeciding({ call, decision });
  }

  return (
    <>
      <PageHeader
        title={id ? shortId(id) : 'Approvals'}
        parent={id ? { label: 'Approvals', page: 'approvals' } : undefined}
        description="Calls that are held until you decide. The input is exactly what will run."
      />
      {confirmation && (
        <div className="sticky">
          <Notice tone="good">{confirmation}</Notice>
        </div>
      )}
      <AsyncContent from={inbox}>
        {({ approvals, next_cursor, detail }) => (
          <ListingPage
            page="approvals"
            query={query}
            next={next_cursor}
            empty={approvals.length === 0 && <NoCalls callerId={session.caller.id} whyNot={detail} />}
          >
            {approvals.map((call) => (
              <Card
                key={call.task_id}
                title={call.tool}
                aside={<TaskName id={call.task_id} isLink={session.operator} />}
              >
                <div className="padded stack">
                  <CallDetails call={call} hasLinks={session.operator} />
                  <div className="row end">
                    <button onClick={() => begin(call, 'reject')}>Reject</button>
                    <button className="primary" onClick={() => begin(call, 'approve')}>
                      Approve
                    </button>
                  </div>
                </div>
              </Card>
            ))}
          </ListingPage>
        )}
      </AsyncContent>
      {deciding && (
        <DecisionDialog {...deciding} onDecided={setConfirmation} onClose={() => setDeciding(undefined)} />
      )}
    </>
  );
}

/** @param whyNot Set if one call was asked for. */
function NoCalls({ callerId, whyNot }: { callerId: string; whyNot?: string }) {
  return whyNot ? (
    <EmptyState icon="approvals" title="This call does not wait for you">
      {whyNot}
    </EmptyState>
  ) : (
    <EmptyState icon="approvals" title="Nothing waits for you">
      A call comes here when its rule names <Identifier>{callerId}</Identifier>, or one of your groups, under{' '}
      <code>approvers</code>.
    </EmptyState>
  );
}

type Decision = 'approve' | 'reject';

interface DecisionDialogProps {
  call: HeldCall;
  decision: Decision;
  /** Called with the confirmation to show the approver. */
  onDecided: (message: string) => void;
  onClose: () => void;
}

function DecisionDialog({ call, decision, onDecided, onClose }: DecisionDialogProps) {
  const rejects = decision === 'reject';
  const verb = rejects ? 'Reject' : 'Approve';

  async function onConfirm(form: FormData) {
    const body = { decision, reason: form.get('reason') ?? undefined, requested_at: call.requested_at };
    const { state } = await request<{ state: TaskState }>(`approvals/${call.task_id}`, {
      body,
      effect: 'idempotent',
    });
    const rest = state === 'awaiting_approval' ? ' It still waits for another approver.' : '';
    onDecided(
      `You ${rejects ? 'rejected' : 'approved'} the call ${shortId(call.task_id)} to ${call.tool}.${rest}`,
    );
  }

  return (
    <ConfirmDialog
      title={`${verb} this call to ${call.tool}?`}
      confirmLabel={`${verb} the call`}
      isDestructive={rejects}
      {...{ onConfirm, onClose }}
    >
      <CallDetails call={call} expanded={!rejects} />
      {rejects && (
        <label className="field">
          <span>Reason, which the caller will read</span>
          <input name="reason" maxLength={1000} autoComplete="off" />
        </label>
      )}
    </ConfirmDialog>
  );
}

/** Only operators can open a task. */
function TaskName({ id, isLink }: { id: string; isLink?: boolean }) {
  return isLink ? <TaskLink id={id} /> : <Identifier>{shortId(id)}</Identifier>;
}

function CallDetails({
  call,
  expanded,
  hasLinks,
}: {
  call: HeldCall;
  expanded?: boolean;
  hasLinks?: boolean;
}) {
  return (
    <div className="held stack">
      <p>
        {call.effect && <Badge tone={call.effect === 'read' ? 'plain' : 'warn'}>{call.effect}</Badge>}{' '}
        <bdi>{call.description}</bdi>
      </p>
      <DescriptionList
        items={{
          Caller: <Identifier>{call.caller}</Identifier>,
          'On behalf of': call.on_behalf_of && <Identifier>{call.on_behalf_of}</Identifier>,
          'Through the tool': call.called_by && <Identifier>{call.called_by}</Identifier>,
          Tenant: call.tenant && <Identifier>{call.tenant}</Identifier>,
          Asked: <Time at={call.requested_at} />,
          Expires: <Time at={call.expires_at} />,
          'Retry of': call.retry_of && (
            <>
              <TaskName id={call.retry_of} isLink={hasLinks} />, by{' '}
              <Identifier>{call.retried_by ?? 'an operator'}</Identifier>
            </>
          ),
          'Sent, but dropped': call.dropped.length > 0 && <Identifier>{call.dropped.join(', ')}</Identifier>,
          'Not sent, but filled in': call.filled.length > 0 && (
            <Identifier>{call.filled.join(', ')}</Identifier>
          ),
          'Approved so far by': call.approved_by.length > 0 && (
            <Identifier>{call.approved_by.join(', ')}</Identifier>
          ),
        }}
      />
      <ul aria-label="Why it is held">
        {call.held_by.map(({ approvers, when }, index) => (
          <li key={index}>
            Held for <Identifier>{approvers.join(' or ')}</Identifier>
            {when && (
              <>
                , because <Identifier>{when}</Identifier>
              </>
            )}
          </li>
        ))}
      </ul>
      <JsonCode label="Input" value={call.input} expanded={expanded} />
      {call.message !== undefined && <JsonCode label="Message" value={call.message} expanded={expanded} />}
    </div>
  );
}
