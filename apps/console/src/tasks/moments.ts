import { STATES, type Entry, type Tone } from '../data/answers.js';
import { progressText } from './standing.js';

/** One line of a timeline. */
export interface Moment {
  /** Milliseconds since the call. */
  readonly after: number;
  readonly title: string;
  readonly tone?: Tone;
  readonly name?: string;
  readonly note?: string;
  readonly value?: unknown;
}

const REQUEUED: Record<string, string | undefined> = {
  error: 'The attempt threw an error.',
  timeout: 'The attempt ran out of time.',
  crash: 'The process that ran it stopped.',
};

/** A log as a timeline. Of a row of progress reports only the last is kept. */
export function momentsOf(log: readonly Entry[]): Moment[] {
  const start = Date.parse(log[0]?.at ?? '');
  let attempt = 1;
  return log.flatMap((entry, index) => {
    if (entry.type === 'progress' && log[index + 1]?.type === 'progress') return [];
    // A task is also queued again after a question or a handover, and that uses up no attempt.
    if (entry.type === 'state' && REQUEUED[entry.reason ?? '']) attempt++;
    return { after: Date.parse(entry.at) - start, ...describe(entry, attempt) };
  });
}

function describe(entry: Entry, attempt: number): Omit<Moment, 'after'> {
  switch (entry.type) {
    case 'call':
      return { title: 'Called' };
    case 'decision':
      return { title: entry.approved ? 'Approved by' : 'Rejected by', name: entry.by };
    case 'step': {
      const { name, error, result } = entry;
      return error
        ? { title: 'Step', name, tone: 'bad', note: error.message }
        : { title: 'Step', name, tone: 'good', value: result ?? undefined };
    }
    case 'progress':
      return { title: 'Progress', note: progressText(entry.progress) };
    case 'output':
      return { title: 'Output', value: entry.parts };
    case 'answer':
      return { title: entry.declined.length > 0 ? 'Declined' : 'Answered', value: entry.answers };
    case 'state': {
      const { label, tone } = STATES[entry.state];
      const failure = REQUEUED[entry.reason ?? ''];
      if (failure) return { title: 'Queued again', tone: 'warn', note: failure };
      const title = entry.state === 'running' ? `${label}, attempt ${attempt}` : label;
      return { title, tone, note: Object.values(entry.questions ?? {})[0]?.message };
    }
  }
}
