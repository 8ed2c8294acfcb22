import type { Approvals, Progress, Waiting } from '#core';
import type { PresentedTask } from '#admin';
import { ProgressBar } from '../components/status.js';
import { count } from '../data/format.js';

export function progressText({ done, total, message }: Progress): string {
  return `${count(done)}${total ? ` of ${count(total)}` : ''}${message ? ` · ${message}` : ''}`;
}

export function waitingText({ for: what, name, until }: Waiting): string {
  const subject = {
    sleep: 'Sleeping',
    signal: `Waiting for the signal “${name}”`,
    task: 'Waiting for a tool that it called',
    approval: 'Waiting for the approval of a tool that it called',
    operator: 'This undo waits for an operator',
  }[what];
  if (!until) return subject;
  return `${subject} until ${new Date(until).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'long' })}`;
}

const approversText = (approvers: Approvals) =>
  `Waiting for approval by ${approvers.map((anyOf) => anyOf.join(' or ')).join(', and by ')}`;

/** In one line: how far a task is, what it asks or waits for, or why it failed. */
export function TaskDetail({
  state,
  progress,
  waiting,
  approvers,
  questions = {},
  error,
  exception,
}: PresentedTask) {
  if (state === 'running' && progress && !waiting) {
    return (
      <div className="progress-line">
        <ProgressBar label="Progress" value={progress.done} max={progress.total} />
        <span className="muted task-detail">{progressText(progress)}</span>
      </div>
    );
  }
  const failure = state === 'canceled' ? undefined : (exception ?? error?.message);
  const text =
    (waiting && waitingText(waiting)) ??
    (approvers?.length ? approversText(approvers) : (failure ?? Object.values(questions)[0]?.message));
  return text && <p className="muted task-detail">{text}</p>;
}
