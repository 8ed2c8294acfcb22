import { useState } from 'react';
import type { HeldCall } from '#tasks';
import type { TaskState } from '#core';
import { AsyncContent, EmptyState } from '../components/async-content.js';
import { JsonCode } from '../components/code.js';
import { ConfirmDialog } from '../components/confirm-dialog.js';
import { Card, DescriptionList, PageHeader } from '../components/containers.js';
import { Notice } from '../components/status.js';
import { Pager } from '../components/table.js';
import { Identifier, Time } from '../components/text.js';
import { usePage } from '../data/hooks.js';
import { request } from '../data/request.js';
import { linkTo, type Query } from '../data/route.js';
import type { ApprovalList, ConsoleSession } from '../data/types.js';

interface ApprovalsPageProps {
  /** Shows only this task, as a link in a notification does. */
  id?: string;
  query: Query;
  session: ConsoleSession;
}

export function ApprovalsPage({ id, query, session }: ApprovalsPageProps) {
  const inbox = usePage<ApprovalList>(
    'approvals',
    { task: id, limit: '20', cursor: query.cursor },
    3000,
    ({ approvals }) => approvals,
  );
  const [deciding, setDeciding] = useState<{ call: HeldCall; decision: Decision }>();
  const [confirmation, setConfirmation] = useState<string>();

  const emptyInbox = id ? 'This call does not wait for you' : 'Nothing waits for you';
  return (
    <>
      <PageHeader
        title="Approvals"
        description="Calls that are held until you decide. The input is exactly what will run."
      />
      {confirmation && <Notice tone="good">{confirmation}</Notice>}
      <AsyncContent from={inbox}>
        {({ approvals, next_cursor }) => (
          <>
            {approvals.length === 0 && (
              <EmptyState icon="approvals" title={next_cursor ? 'Nothing for you on this page' : emptyInbox}>
                A call comes here when its rule names <Identifier>{session.caller.id}</Identifier>, or one of
                your groups, under <code>approvers</code>.
              </EmptyState>
            )}
            {approvals.map((call) => (
              <Card
                key={call.task_id}
                title={call.tool}
                aside={<Identifier>{call.task_id.slice(0, 8)}</Identifier>}
              >
                <div className="padded stack">
                  <CallDetails call={call} />
                  <div className="row end">
                    <button onClick={() => setDeciding({ call, decision: 'reject' })}>Reject</button>
                    <button className="primary" onClick={() => setDeciding({ call, decision: 'approve' })}>
                      Approve
                    </button>
                  </div>
                </div>
              </Card>
            ))}
            <Pager page="approvals" query={query} next={next_cursor} />
          </>
        )}
      </AsyncContent>
      {deciding && (
        <DecisionDialog {...deciding} onDecided={setConfirmation} onClose={() => setDeciding(undefined)} />
      )}
    </>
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
    const body = { decision, reason: form.get('reason') ?? undefined };
    const { state } = await request<{ state: TaskState }>(`approvals/${call.task_id}`, { body });
    const rest = state === 'awaiting_approval' ? ' It still waits for another approver.' : '';
    onDecided(`You ${rejects ? 'rejected' : 'approved'} the call to ${call.tool}.${rest}`);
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

function CallDetails({ call, expanded }: { call: HeldCall; expanded?: boolean }) {
  return (
    <div className="held stack">
      <DescriptionList
        items={{
          Caller: <Identifier>{call.caller}</Identifier>,
          Tenant: call.tenant && <Identifier>{call.tenant}</Identifier>,
          Asked: <Time at={call.requested_at} />,
          Expires: <Time at={call.expires_at} />,
          'Retry of': call.retry_of && (
            <>
              <a className="name" href={linkTo('tasks', call.retry_of)}>
                {call.retry_of.slice(0, 8)}
              </a>
              , by <Identifier>{call.retried_by ?? 'an operator'}</Identifier>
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
      <JsonCode label="Input" value={call.input} expanded={expanded} />
      {call.message !== undefined && <JsonCode label="Message" value={call.message} expanded={expanded} />}
    </div>
  );
}
