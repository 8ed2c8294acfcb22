import { isFinal, isSettled, mapStream, TercetError, type Task, type TaskEvent } from 'tercet/shell';
import { STATES, type SendParams, type SendResult, type StreamEvent } from '../model.js';
import { messageIn, renderEndOfOutput, renderTask, renderUpdates, taskRefOf } from '../render/task.js';
import type { RequestContext } from '../request-context.js';
import { findTask } from './find-task.js';

/** Streams a snapshot, and then every event until the task ends or waits for a person. */
export async function subscribe(context: RequestContext, id: string): Promise<AsyncIterable<StreamEvent>> {
  context.request.reserveStream();
  const task = await findTask(context, id);
  if (isFinal(task.state)) {
    throw new TercetError('wrong_state', 'The task has ended, so it has no more events. Get it instead.');
  }
  const before = await context.gateway.tasks.history(task);
  return streamEvents(context, task, before, { missed: [] });
}

/** Streams everything that happened after a message, even if the task got ahead before the stream began. */
export async function streamFrom(
  context: RequestContext,
  task: Task,
  { message, historyLength }: SendParams,
) {
  const events = await context.gateway.tasks.history(task);
  const sent = events.findLastIndex((event) => messageIn(event)?.messageId === message.messageId);
  const next = events[sent + 1];
  const split = sent + 1 + Number(next?.type === 'state' && next.state === 'queued');
  const { id, tool, contextId, createdAt } = task;
  const { cursor = 0, at: changedAt = createdAt } = events[split - 1] ?? {};
  const initial: Task = { id, tool, contextId, createdAt, changedAt, cursor, state: 'queued' };
  // A message that is sent again may have been followed by others, whose questions are answered by now.
  const missed = events.slice(split).filter((event) => !isSettledEvent(event) || event === events.at(-1));
  return streamEvents(context, initial, events.slice(0, split), {
    missed,
    historyLength,
    after: task.cursor,
  });
}

// eslint-disable-next-line @typescript-eslint/require-await -- Bindings take every stream as an async iterable.
export async function* streamOfReply(reply: SendResult): AsyncGenerator<StreamEvent> {
  if ('message' in reply) {
    yield reply;
    return;
  }
  // Older clients wait for a status update that is marked final. Only that one asks, or Google's ADK would ask twice.
  const { id: taskId, contextId, status } = reply.task;
  yield { task: { ...reply.task, status: { state: STATES.queued, timestamp: status.timestamp } } };
  yield { statusUpdate: { taskId, contextId, status } };
}

function streamEvents(
  { gateway, request }: RequestContext,
  task: Task,
  before: readonly TaskEvent[],
  {
    missed,
    historyLength,
    after = task.cursor,
  }: { missed: TaskEvent[]; historyLength?: number; after?: number },
): AsyncIterable<StreamEvent> {
  const ref = taskRefOf(task);
  let hasOutput = before.some(isOutput);
  const render = (event: TaskEvent): Updates => {
    const updates = renderUpdates(ref, event, hasOutput);
    if (hasOutput && event.type === 'state' && isFinal(event.state)) updates.unshift(renderEndOfOutput(ref));
    hasOutput ||= isOutput(event);
    return { updates, isLast: isSettledEvent(event) };
  };
  const snapshot = { updates: [{ task: renderTask(task, before, historyLength) }], isLast: false };
  const live = mapStream(gateway.tasks.watch(task.id, after, request.signal), render);
  return flatten([snapshot, ...missed.map(render)], live);
}

/** What one event of a task is on a stream. */
interface Updates {
  readonly updates: StreamEvent[];
  readonly isLast: boolean;
}

/** Takes each update out of its list, so that a stream which stays open does not keep what it has sent in memory. */
async function* flatten(...sources: (Updates[] | AsyncIterable<Updates>)[]): AsyncGenerator<StreamEvent> {
  for (const source of sources) {
    for await (const { updates, isLast } of source) {
      while (updates.length > 0) yield updates.shift() as StreamEvent;
      if (isLast) return;
    }
  }
}

function isOutput(event: TaskEvent): boolean {
  return event.type === 'output' && event.parts.length > 0;
}

function isSettledEvent(event: TaskEvent): boolean {
  return event.type === 'state' && isSettled(event.state);
}
