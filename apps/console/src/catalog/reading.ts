import type { Tone, Trial } from '../data/answers.js';

/** A tool's own result may have a `task_id` too, but only a handle has both of these. */
interface Handle {
  readonly task_id?: unknown;
  readonly poll_after_ms?: unknown;
}

/** What the three protocols' answers have that says how a call went. */
interface Answer {
  readonly error?: unknown;
  readonly result?:
    | (Handle & {
        readonly isError?: boolean;
        readonly structuredContent?: Handle;
        readonly task?: { readonly id?: unknown; readonly status?: { readonly state?: string } };
      })
    | null;
}

export function parsed(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    return undefined;
  }
}

/** All three answer 200 to a call that failed, so the status alone would mislead. */
export function outcomeOf({ status, body }: Trial['response']): {
  label: string;
  tone: Tone;
  taskId?: string;
} {
  const { error, result } = (parsed(body) ?? {}) as Answer;
  const state = result?.task?.status?.state ?? '';
  if (status !== 200 || error || result?.isError || /_(?:FAILED|REJECTED|CANCELED)$/.test(state))
    return { label: 'Error', tone: 'bad' };
  const handle = result?.structuredContent ?? result;
  const id = state ? result?.task?.id : handle?.poll_after_ms !== undefined && handle.task_id;
  return typeof id === 'string' && state !== 'TASK_STATE_COMPLETED'
    ? { label: 'Task', tone: 'busy', taskId: id }
    : { label: 'Result', tone: 'good' };
}
