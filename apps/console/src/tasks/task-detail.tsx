import type { PresentedTask } from '#admin';
import { ProgressBar } from '../components/status.js';
import { approversText, progressText, waitingText } from './task-text.js';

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
