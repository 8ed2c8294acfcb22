import type { ErrorCode } from '#core';
import type { AuditRecord } from '#telemetry';
import type { Tone } from '../data/types.js';

const ERRORS: Record<ErrorCode | 'denied', string> = {
  denied:
    'The tool exists, but no rule gives it to this caller here. They were told that there is no such tool.',
  unknown_tool: 'There is no tool of this name, for anyone. It may be a typo.',
  unauthenticated: 'The credentials were missing or not valid.',
  forbidden: 'The caller is known, but a condition, a guard or a setting does not allow this.',
  rate_limited: 'The caller was past a rate limit, or their address past the limit of failed sign-ins.',
  quota_exceeded: 'The caller was at their limit of tasks, streams or stored data.',
  invalid_input: "The input did not fit the tool's schema.",
  invalid_request: 'The request did not follow the protocol.',
  malformed_json: 'The body was not JSON.',
  too_large: 'The request, the result or the task was past a size limit.',
  not_found: 'Nothing is served at that path.',
  unknown_task: 'There is no such task, or it is not theirs.',
  key_conflict: 'The idempotency key had been used for another call.',
  wrong_state: "The task's state did not allow this.",
  unsupported: 'The protocol or the client cannot do what this needed.',
  unavailable: 'The server or its store could not take the request.',
  tool_error: 'The tool reported an error.',
  tool_unavailable: 'No worker or upstream was there to run the tool.',
  timeout: 'The tool did not finish in time.',
  outcome_unknown: 'The run was cut off, and its effect may or may not have happened.',
  replay_mismatch: "The tool's code no longer fits what the task had recorded.",
  crashed: 'The task kept ending the process that ran it.',
  expired: 'The task waited or ran for too long.',
  internal: "The tool or the server threw. The server's log has the error, under the request id.",
  canceled: 'It was canceled.',
  rejected: 'An approver rejected the call.',
};

/** What each outcome means, for an operator. */
export const OUTCOMES: Readonly<Record<string, string | undefined>> = {
  ok: 'It succeeded.',
  task: 'The caller was given a task to follow.',
  ...ERRORS,
  approved: 'An approver approved the call.',
  answered: "The task's question was answered.",
  signaled: 'The task got a signal that it waited for.',
  retried: 'An operator retried the task.',
  undone: "The task's steps were undone.",
  disconnected: 'A connected account was revoked.',
  erased: 'All that was stored for the subject was removed.',
  partly_erased: 'Some of what was stored for the subject is left.',
  crash: 'The task was taken from a process that had died.',
  released: 'The task was taken from a process that had given it up.',
  dropped: 'Records before this one could not be stored.',
};

export function toneOf({ event, outcome }: AuditRecord): Tone {
  if (event === 'recovery' || event === 'gap') return 'warn';
  if (event === 'action' || outcome === 'task') return 'busy';
  return outcome === 'ok' ? 'good' : 'bad';
}
