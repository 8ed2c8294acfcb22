import type { Json } from '#core';
import type { Exception } from '#tasks';
import { asObject } from '../catalog/form/field-type.js';
import { STATE_DISPLAY, type LogEntry, type TaskWithLog, type Tone } from '../data/types.js';
import { progressText, waitingText } from './task-text.js';

/** One line of a timeline. */
export interface TimelineEntry {
  /** Since the task was made. One that it inherited from another task has none. */
  readonly elapsedMs?: number;
  readonly title: string;
  readonly tone?: Tone;
  readonly name?: string;
  readonly note?: string;
  readonly value?: unknown;
  readonly exception?: Exception;
}

/** What the name of a step's undo starts with. */
export const UNDO_PREFIX = 'undo: ';

/** The reasons for which an attempt is cut off. */
const INTERRUPTIONS: Record<string, Pick<TimelineEntry, 'title' | 'note'> | undefined> = {
  error: { title: 'Threw an error' },
  timeout: { title: 'Timed out' },
  crash: { title: 'Crashed', note: 'The process that ran it stopped without warning.' },
  shutdown: { title: 'Interrupted', note: 'The process that ran it was shut down.' },
};

type Task = Pick<TaskWithLog, 'log' | 'created_at' | 'retry_of' | 'retried_by' | 'undo_of'>;

/** Turns a task's log into timeline entries. Of consecutive progress reports, only the last is kept. */
export function timelineEntries(task: Task): TimelineEntry[] {
  const { log } = task;
  const start = Date.parse(task.created_at);
  let attempt = 1;
  let isBegun = false;

  function describeState(entry: LogEntry & { type: 'state' }): TimelineEntry[] {
    const { state, reason = '', waiting, exception, by, questions = {} } = entry;
    const { label, tone } = STATE_DISPLAY[state];
    if (waiting) return [{ title: waitingText(waiting), note: waiting.message, exception }];
    if (state === 'running') {
      const title = isBegun ? `Running again, still attempt ${attempt}` : `Running, attempt ${attempt}`;
      isBegun = true;
      return [{ title, tone }];
    }
    // A crash, a question or a wait uses up no attempt.
    if (reason === 'error' || reason === 'timeout') [attempt, isBegun] = [attempt + 1, false];
    const entered = {
      title: by ? `${label} by` : label,
      tone,
      name: by,
      note: Object.values(questions)[0]?.message,
    };
    const interruption = INTERRUPTIONS[reason];
    return interruption
      ? [{ ...interruption, tone: 'warn', exception }, entered]
      : [{ ...entered, exception }];
  }

  return log.flatMap((entry, index) => {
    if (entry.type === 'progress' && log[index + 1]?.type === 'progress') return [];
    if (entry.type === 'call') return { ...describeStart(task), elapsedMs: 0 };
    const elapsedMs = entry.inherited ? undefined : Math.max(0, Date.parse(entry.at) - start);
    const lines = entry.type === 'state' ? describeState(entry) : [describe(entry)];
    return lines.map((line) => ({ ...line, elapsedMs }));
  });
}

function describeStart({ retry_of, retried_by, undo_of }: Task): TimelineEntry {
  if (undo_of) return { title: 'Undo begun' };
  return retry_of ? { title: 'Retried by', name: retried_by ?? 'an operator' } : { title: 'Called' };
}

function describeStep({ name, called, error, result }: LogEntry & { type: 'step' }): TimelineEntry {
  const heading = called ? { title: 'Call of', name: called } : { title: 'Step', name };
  const failure = error ?? (called ? failureIn(result) : undefined);
  return failure
    ? { ...heading, tone: 'bad', note: failure.message }
    : { ...heading, tone: 'good', value: result ?? undefined };
}

/** Under `uses: 'caller'`, a call that was refused or failed has its error as its step's result. */
function failureIn(result: Json): { message: string } | undefined {
  const { code, message } = asObject(asObject(result).error);
  return typeof code === 'string' && typeof message === 'string' ? { message } : undefined;
}

function describe(entry: Exclude<LogEntry, { type: 'call' | 'state' }>): TimelineEntry {
  switch (entry.type) {
    case 'decision':
      return { title: entry.approved ? 'Approved by' : 'Rejected by', name: entry.by };
    case 'step':
      return describeStep(entry);
    case 'signal':
      return { title: 'Signal', name: entry.name, value: entry.value };
    case 'guards':
      return { title: 'Passed its guards' };
    case 'progress':
      return { title: 'Progress', note: progressText(entry.progress) };
    case 'output':
      return { title: 'Output', value: entry.parts };
    case 'answer':
      return { title: entry.declined.length > 0 ? 'Declined' : 'Answered', value: entry.answers };
  }
}
