import { hasCode } from 'tercet/shell';
import { A2aError } from '../errors.js';
import type { A2aTask } from '../model.js';
import type { Scope } from '../scope.js';
import { taskOf } from '../writing/task.js';
import { locate, placeholderTask, save } from './placeholders.js';

export async function getTask(scope: Scope, id: string, historyLength?: number): Promise<A2aTask> {
  const { task, placeholder } = await locate(scope, id);
  if (!task) return placeholderTask(scope, placeholder);
  return taskOf(task, await scope.gateway.tasks.history(task), historyLength);
}

export async function cancelTask(scope: Scope, id: string): Promise<A2aTask> {
  const { tasks } = scope.gateway;
  const { task, placeholder } = await locate(scope, id);
  if (!task) {
    const left = await save(scope, { ...placeholder, canceled: true, changedAt: Date.now() });
    return left.became ? cancelTask(scope, left.became) : placeholderTask(scope, left);
  }
  try {
    const canceled = await tasks.cancel(task.id);
    return taskOf(canceled, await tasks.history(canceled));
  } catch (error) {
    throw hasCode(error, 'wrong_state') ? new A2aError('TASK_NOT_CANCELABLE', error.message) : error;
  }
}
