import { isFinal, TercetError, type Origin } from '#core';
import type { TaskRecord } from './record.js';
import type { Services } from './services.js';

/** Records that someone acted on a task. */
export function observeAction(
  { observer }: Services,
  origin: Origin,
  outcome: string,
  task: TaskRecord,
): void {
  const { caller, shell, requestId } = origin;
  observer.observe({
    event: 'action',
    outcome,
    caller: caller.id,
    shell,
    requestId,
    tool: task.tool,
    taskId: task.id,
  });
}

export function wrongState({ state }: TaskRecord, consequence: string): TercetError {
  return new TercetError('wrong_state', `The task is ${state}, so ${consequence}.`);
}

/** Canceling twice is harmless. Canceling a task that ended otherwise is an error, as its work was not undone. */
export async function cancelTask(services: Services, origin: Origin, id: string): Promise<TaskRecord> {
  const { task, applied } = await services.ledger.update(id, ({ state }) =>
    isFinal(state) ? undefined : { type: 'cancel' },
  );
  if (applied) observeAction(services, origin, 'canceled', task);
  if (task.state !== 'canceled') throw wrongState(task, 'it can no longer be canceled');
  return task;
}
