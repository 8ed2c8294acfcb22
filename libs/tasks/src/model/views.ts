import {
  isSameCaller,
  quote,
  TercetError,
  ToolResult,
  type Origin,
  type Outcome,
  type Polling,
  type Task,
  type TaskEvent,
} from '#core';
import {
  isWaitName,
  restoreExtras,
  type LogBody,
  type LogEntry,
  type StateEntry,
  type StoredResult,
} from './log.js';
import { isHidden, type TaskRecord } from './record.js';
import { isUndoStep } from './undo.js';

/* What callers and handlers are shown of stored tasks. */

export function unknownTask(id: string): TercetError {
  return new TercetError(
    'unknown_task',
    `There is no task ${quote(id)}. A finished task is kept for a limited time.`,
  );
}

export function isOwnedBy(task: TaskRecord, { caller }: Origin): boolean {
  return isSameCaller(task.caller, caller) && !isHidden(task);
}

export function takesNoCall({ state, draft }: TaskRecord): TercetError {
  const why = draft ? `is ${state}` : 'has a call already';
  return new TercetError('wrong_state', `The task ${why}. Send this call as a new task.`);
}

export function resultOf({ json, parts, mcp }: Partial<StoredResult>): ToolResult {
  return new ToolResult(json, parts, mcp);
}

export function failureIn({ error, mcp }: StateEntry): Task['error'] {
  return error && mcp ? Object.assign({ mcp: restoreExtras(mcp) }, error) : error;
}

/** What `onAbandon` is given: the values of the steps that finished. */
export function stepValuesOf(entries: readonly LogBody[]): unknown[] {
  return entries.flatMap((entry) =>
    entry.type === 'step' && !entry.thrown && !entry.started && !isWaitName(entry.name) && !isUndoStep(entry)
      ? [resultOf(entry).value]
      : [],
  );
}

/** A task as its caller sees it, without the result, which is in the log. */
export function summaryOf(task: TaskRecord, polling?: Polling): Task {
  const { id, tool, state, createdAt, changedAt, contextId, progress, questions, error, cursor } = task;
  const { draft, waiting, firstOutput } = task;
  return {
    id,
    tool,
    draft,
    state,
    createdAt,
    changedAt,
    contextId,
    progress,
    waiting,
    questions,
    error,
    firstOutput,
    cursor,
    polling,
  };
}

/** An agent has as few as five turns by default, of which the call and its last answer take two. */
const MAX_WAITS_FOR_SLEEP = 3;

/** @param maxWaitMs `tasks.maxWait` */
export function pollingFor(
  { state, waiting, changedAt }: TaskRecord,
  maxWaitMs: number,
  now: number,
): Polling {
  if (waiting?.for === 'sleep' && waiting.until)
    return { maxWaitMs, isLong: Date.parse(waiting.until) - now > MAX_WAITS_FOR_SLEEP * maxWaitMs };
  // A person or a system that is at hand answers within one wait. One that does not may take days.
  const needsOthers =
    state === 'awaiting_approval' || waiting?.for === 'approval' || waiting?.for === 'signal';
  return { maxWaitMs, isLong: needsOthers && now - changedAt >= maxWaitMs };
}

/** The outcome, so far, of the call that made a task. */
export function outcomeFor(task: Task): Outcome {
  if (task.result) return { type: 'result', result: task.result, task };
  return task.error ? { type: 'failure', error: task.error, task } : { type: 'task', task };
}

/** The entries that a caller may see. Steps and the names of approvers are left out. */
export function eventsOf(
  entries: readonly LogEntry[],
  skipped: number,
  read: (result: StoredResult) => ToolResult,
): TaskEvent[] {
  return entries.flatMap((entry, index): TaskEvent[] => {
    const place = { cursor: skipped + index + 1, at: entry.at };
    switch (entry.type) {
      case 'call':
      case 'answer':
        return entry.message === undefined ? [] : [{ ...place, type: 'message', message: entry.message }];
      case 'state': {
        const { state, waiting, questions, result } = entry;
        const error = failureIn(entry);
        return [
          { ...place, type: 'state', state, waiting, questions, error, result: result && read(result) },
        ];
      }
      case 'progress':
      case 'output':
        return [{ ...entry, ...place }];
      case 'step':
      case 'expect':
      case 'signal':
      case 'guards':
      case 'decision':
        return [];
    }
  });
}
