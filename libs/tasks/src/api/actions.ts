import { TercetError, type Observer, type Origin, type Store } from '#core';
import type { TaskRecord } from '../model/record.js';
import { unknownTask } from '../model/views.js';
import type { TaskRepository } from '../store/repository.js';

/** What callers, approvers and operators all need, to list tasks and to act on them. */
export interface ActionOptions {
  readonly store: Pick<Store, 'range' | 'count'>;
  readonly tasks: TaskRepository;
  readonly observer: Observer;
}

/** Records that someone acted on a task. */
export function observeAction(
  { observer }: ActionOptions,
  origin: Origin,
  outcome: string,
  task: TaskRecord,
): void {
  const { caller, shell, address, requestId } = origin;
  observer.observe({
    event: 'action',
    outcome,
    caller,
    subject: task.caller,
    shell,
    address,
    requestId,
    tool: task.tool,
    taskId: task.id,
  });
}

export function wrongState({ state }: TaskRecord, consequence: string): TercetError {
  return new TercetError('wrong_state', `The task is ${state}, so ${consequence}.`);
}

/** Canceling twice is harmless. Canceling a task that ended otherwise is an error, as its work was not undone. */
export async function cancelTask(options: ActionOptions, origin: Origin, id: string): Promise<TaskRecord> {
  const { stored, applied } = await options.tasks.update(id, () => [
    { type: 'cancel', by: origin.caller.id },
  ]);
  if (!stored) throw unknownTask(id);
  const task = stored.value;
  if (applied) observeAction(options, origin, 'canceled', task);
  if (task.state !== 'canceled') throw wrongState(task, 'it can no longer be canceled');
  return task;
}
