import { isFinal, type Task, type TaskEvent } from '#core';
import type { CallerTasks } from '#tasks';
import { sseEvent, type Reply, type ShellRequest } from './http.js';

/** A task's events as server-sent events, from its start or from `Last-Event-ID`, until it ends. */
export function streamTask(
  request: ShellRequest,
  task: Pick<Task, 'id' | 'state' | 'cursor'>,
  tasks: Pick<CallerTasks, 'watch'> = request.gateway.tasks,
): Reply {
  const after = Math.max(0, Math.trunc(Number(request.headers['last-event-id'])) || 0);
  // An EventSource reconnects whenever a stream ends, until it is answered with 204.
  if (isFinal(task.state) && after >= task.cursor) return { status: 204 };
  return { stream: frames(tasks.watch(task.id, after, request.signal)) };
}

async function* frames(events: AsyncIterable<TaskEvent>): AsyncGenerator<string> {
  for await (const { cursor, at, ...event } of events) {
    const result: unknown =
      event.type === 'state' && event.result ? JSON.parse(event.result.plainJson) : undefined;
    const data = JSON.stringify({ ...event, at: new Date(at).toISOString(), result });
    yield sseEvent(data, { event: event.type, id: cursor });
  }
}
