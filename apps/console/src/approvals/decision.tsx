import type { TaskState } from '#core';
import type { HeldCall } from '#tasks';
import { request } from '../data/request.js';
import { Confirm } from '../parts/confirm.js';
import { HeldDetails } from './held-details.js';

export type Verdict = 'approve' | 'reject';

interface Props {
  call: HeldCall;
  verdict: Verdict;
  /** Given what to tell the approver. */
  onDecided: (words: string) => void;
  onClose: () => void;
}

export function Decision({ call, verdict, onDecided, onClose }: Props) {
  const rejects = verdict === 'reject';
  const verb = rejects ? 'Reject' : 'Approve';

  async function act(form: FormData) {
    const body = { decision: verdict, reason: form.get('reason') ?? undefined };
    const { state } = await request<{ state: TaskState }>(`approvals/${call.task_id}`, { body });
    const rest = state === 'awaiting_approval' ? ' It still waits for another approver.' : '';
    onDecided(`You ${rejects ? 'rejected' : 'approved'} the call to ${call.tool}.${rest}`);
  }

  return (
    <Confirm
      title={`${verb} this call to ${call.tool}?`}
      verb={`${verb} the call`}
      isDestructive={rejects}
      {...{ act, onClose }}
    >
      <HeldDetails call={call} whole={!rejects} />
      {rejects && (
        <label className="field">
          <span>Reason, which the caller will read</span>
          <input name="reason" maxLength={1000} autoComplete="off" />
        </label>
      )}
    </Confirm>
  );
}
