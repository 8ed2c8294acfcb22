import type { Progress } from '#core';
import type { PresentedTask } from '#host';
import { count } from '../data/format.js';
import { Meter } from '../parts/meter.js';

export function progressText({ done, total, message }: Progress): string {
  return `${count(done)}${total ? ` of ${count(total)}` : ''}${message ? ` · ${message}` : ''}`;
}

/** In one line: how far a task is, what it asks, or why it failed. */
export function Standing({ state, progress, questions = {}, error }: PresentedTask) {
  if (state === 'running' && progress) {
    return (
      <div className="gauge">
        <Meter label="Progress" value={progress.done} max={progress.total} />
        <span className="muted clip">{progressText(progress)}</span>
      </div>
    );
  }
  const text = state === 'canceled' ? undefined : (error?.message ?? Object.values(questions)[0]?.message);
  return <p className="muted clip">{text}</p>;
}
