import { isObject, ToolError, type JsonObject } from '#core';
import type { Turn } from '../dialogue.js';
import { RemoteFault } from '../fault.js';
import { doneWith } from './content.js';
import { questionsIn } from './questions.js';

/** A task of the Tasks extension. */
export interface TaskRef {
  readonly kind: 'task';
  readonly taskId: string;
  /** The keys of its open questions. */
  readonly keys?: readonly string[];
  /** The process whose child has it. */
  readonly at?: string;
}

export function turnOfTask(task: JsonObject, at?: string): Turn<TaskRef> {
  const { taskId, status, statusMessage, pollIntervalMs, result, error } = task;
  if (typeof taskId !== 'string') throw new RemoteFault('The answer does not describe a task.', true);
  const ref = { kind: 'task', taskId, at } as const;
  const message = typeof statusMessage === 'string' ? statusMessage : undefined;

  if (status === 'completed' && isObject(result)) return doneWith('tools/call', result);
  if (status === 'cancelled') throw new ToolError("The server's task was canceled.");
  // The result that makes a task may give its status without what goes with it.
  if (status === 'failed' && task.resultType !== 'task') {
    const reason = isObject(error) && typeof error.message === 'string' ? error.message : message;
    throw new ToolError(reason ?? "The server's task failed.");
  }
  const questions = status === 'input_required' ? questionsIn(task.inputRequests) : {};
  const keys = Object.keys(questions);
  if (keys.length > 0)
    return { state: 'asking', ref: { ...ref, keys }, questions, mark: JSON.stringify(questions) };
  return {
    state: 'working',
    ref,
    progress: message === undefined ? undefined : { done: 0, message },
    pollMs: typeof pollIntervalMs === 'number' ? pollIntervalMs : undefined,
  };
}
