import { isFinal, isSettled, TercetError, type Task, type TaskEvent } from 'tercet/shell';
import type { Send, SendResult, StreamEvent } from '../model.js';
import type { Scope } from '../scope.js';
import { addressOf } from '../writing/status.js';
import { messageIn, taskOf, updatesFor } from '../writing/task.js';
import { locate, placeholderTask } from './placeholders.js';

/** A snapshot, then all that happens until the task next comes to rest. */
export async function subscribe(scope: Scope, id: string): Promise<AsyncIterable<StreamEvent>> {
  scope.request.reserveStream();
  const { task, placeholder } = await locate(scope, id);
  if (task ? isFinal(task.state) : placeholder.canceled) {
    throw new TercetError('wrong_state', 'The task has ended, so it has no more events. Get it instead.');
  }
  if (!task) return replyOnly({ task: placeholderTask(scope, placeholder) });
  const before = await scope.gateway.tasks.history(task);
  return stream(scope, task, before, { missed: [] });
}

/** All that follows from a message, however far the task got before the stream began. */
export async function streamFrom(scope: Scope, task: Task, { message, historyLength }: Send) {
  const events = await scope.gateway.tasks.history(task);
  const sent = events.findLastIndex((event) => messageIn(event)?.messageId === message.messageId);
  const next = events[sent + 1];
  const split = sent + 1 + Number(next?.type === 'state' && next.state === 'queued');
  const { id, tool, contextId, createdAt } = task;
  const { cursor = 0, at: changedAt = createdAt } = events[split - 1] ?? {};
  const then: Task = { id, tool, contextId, createdAt, changedAt, cursor, state: 'queued' };
  // A message that is sent again may have been followed by others, whose questions are answered by now.
  const missed = events.slice(split).filter((event) => !comesToRest(event) || event === events.at(-1));
  return stream(scope, then, events.slice(0, split), { missed, historyLength, after: task.cursor });
}

// eslint-disable-next-line @typescript-eslint/require-await -- Bindings take every stream as an async iterable.
export async function* replyOnly(reply: SendResult): AsyncGenerator<StreamEvent> {
  yield reply;
  if ('message' in reply) return;
  // Older clients wait for a status update that is marked final.
  const { id: taskId, contextId, status } = reply.task;
  yield { statusUpdate: { taskId, contextId, status } };
}

async function* stream(
  { gateway, request }: Scope,
  task: Task,
  before: readonly TaskEvent[],
  {
    missed,
    historyLength,
    after = task.cursor,
  }: { missed: TaskEvent[]; historyLength?: number; after?: number },
): AsyncGenerator<StreamEvent> {
  yield { task: taskOf(task, before, historyLength) };
  const address = addressOf(task);
  let hasOutput = before.some(isOutput);
  for (const source of [missed, gateway.tasks.watch(task.id, after, request.signal)]) {
    for await (const event of source) {
      yield* updatesFor(address, event, hasOutput);
      if (comesToRest(event)) return;
      hasOutput ||= isOutput(event);
    }
  }
}

function isOutput(event: TaskEvent): boolean {
  return event.type === 'output' && event.parts.length > 0;
}

function comesToRest(event: TaskEvent): boolean {
  return event.type === 'state' && isSettled(event.state);
}
