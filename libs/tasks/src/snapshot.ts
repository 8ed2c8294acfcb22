import type { Outcome, Task, TaskEvent } from '#core';
import { unknownTask } from './ids.js';
import type { LogEntry, StoredResult, TaskRecord } from './record.js';
import { restore } from './results.js';
import type { Services } from './services.js';

/** A task as its caller sees it, but for the result, which is in the log. */
export function summaryOf(task: TaskRecord): Task {
  const { id, tool, state, createdAt, changedAt, contextId, progress, questions, error, cursor } = task;
  const { firstOutput } = task;
  return {
    id,
    tool,
    state,
    createdAt,
    changedAt,
    contextId,
    progress,
    questions,
    error,
    firstOutput,
    cursor,
  };
}

/** @param known The result, where this process has just stored it. */
export async function snapshotOf(
  { ledger }: Services,
  task: TaskRecord,
  known?: StoredResult,
): Promise<Task> {
  if (task.state !== 'completed') return summaryOf(task);
  if (known) return { ...summaryOf(task), result: restore(known) };
  const [last] = await ledger.entries(task.id, task.cursor - 1, 1);
  if (last?.type !== 'state' || !last.result) throw unknownTask(task.id);
  return { ...summaryOf(task), result: restore(last.result) };
}

export async function outcomeOf(
  services: Services,
  task: TaskRecord,
  known?: StoredResult,
): Promise<Outcome> {
  return outcomeFor(await snapshotOf(services, task, known));
}

/** What the call that made a task has come to. */
export function outcomeFor(task: Task): Outcome {
  if (task.result) return { type: 'result', result: task.result, task };
  return task.error ? { type: 'failure', error: task.error, task } : { type: 'task', task };
}

/** The entries that a caller may see. Steps are the tool's own business, and approvers are not named. */
export function eventsOf(entries: readonly LogEntry[], skipped: number): TaskEvent[] {
  return entries.flatMap((entry, index): TaskEvent[] => {
    const place = { cursor: skipped + index + 1, at: entry.at };
    switch (entry.type) {
      case 'call':
      case 'answer':
        return entry.message === undefined ? [] : [{ ...place, type: 'message', message: entry.message }];
      case 'state': {
        const { state, questions, error, result } = entry;
        return [{ ...place, type: 'state', state, questions, error, result: result && restore(result) }];
      }
      case 'progress':
      case 'output':
        return [{ ...entry, ...place }];
      case 'step':
      case 'decision':
        return [];
    }
  });
}
