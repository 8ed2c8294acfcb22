import type { Tone, Trial } from '../data/answers.js';

/** What the three protocols' answers have that says how a call went. */
interface Answer {
  readonly error?: unknown;
  readonly result?: {
    readonly isError?: boolean;
    readonly task_id?: unknown;
    readonly structuredContent?: { readonly task_id?: unknown };
    readonly task?: { readonly id?: unknown; readonly status?: { readonly state?: string } };
  } | null;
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
  const id = result?.task_id ?? result?.structuredContent?.task_id ?? result?.task?.id;
  return typeof id === 'string' && state !== 'TASK_STATE_COMPLETED'
    ? { label: 'Task', tone: 'busy', taskId: id }
    : { label: 'Result', tone: 'good' };
}
