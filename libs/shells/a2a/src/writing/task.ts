import { isObject, type Json, type Task, type TaskEvent, type ToolResult } from 'tercet/shell';
import type { A2aTask, Address, Artifact, Message, Part, StreamEvent } from '../model.js';
import { partOf, partsOf } from './parts.js';
import { addressOf, remarkOn, statusOf } from './status.js';

/** A task as A2A shows it, from a snapshot and the events that the snapshot includes. */
export function taskOf(task: Task, events: readonly TaskEvent[], historyLength = Infinity): A2aTask {
  const address = addressOf(task);
  const output = events.flatMap((event) => (event.type === 'output' ? event.parts.map(partOf) : []));
  const artifacts = [...(output.length > 0 ? [artifact('output', output)] : []), ...artifactsOf(task.result)];
  const history = historyLength > 0 ? historyOf(address, events).slice(-historyLength) : [];
  return {
    id: task.id,
    contextId: address.contextId,
    status: statusOf(address, task, task.changedAt),
    artifacts: artifacts.length > 0 ? artifacts : undefined,
    history: history.length > 0 ? history : undefined,
    metadata: { skillId: task.tool },
  };
}

/**
 * What a stream or a webhook is told of one event.
 * @param append Whether the task had output before it. The first chunk of an artifact must not append.
 */
export function updatesFor(address: Address, event: TaskEvent, append: boolean): StreamEvent[] {
  switch (event.type) {
    case 'message':
      return [];
    case 'output':
      if (event.parts.length === 0) return [];
      return [
        { artifactUpdate: { ...address, artifact: artifact('output', event.parts.map(partOf)), append } },
      ];
    case 'progress':
      return [
        { statusUpdate: { ...address, status: statusOf(address, { ...event, state: 'running' }, event.at) } },
      ];
    case 'state':
      return [
        ...artifactsOf(event.result).map((artifact) => ({
          artifactUpdate: { ...address, artifact, lastChunk: true },
        })),
        { statusUpdate: { ...address, status: statusOf(address, event, event.at) } },
      ];
  }
}

/** The A2A message that an event holds. Another shell may have stored a message of its own form. */
export function messageIn(event: TaskEvent): Message | undefined {
  return event.type === 'message' && isMessage(event.message) ? event.message : undefined;
}

function isMessage(value: Json): value is Message {
  return isObject(value) && typeof value.messageId === 'string' && Array.isArray(value.parts);
}

/** The dialogue: what the caller sent, and the questions put to them. */
function historyOf(address: Address, events: readonly TaskEvent[]): Message[] {
  return events.flatMap((event) => {
    if (event.type === 'state' && event.questions) return remarkOn(address, event) ?? [];
    const message = messageIn(event);
    return message ? { ...message, ...address } : [];
  });
}

function artifactsOf(result: ToolResult | undefined): Artifact[] {
  const isEmpty = !result || (result.json === undefined && result.parts.length === 0);
  return isEmpty ? [] : [artifact('result', partsOf(result))];
}

function artifact(name: 'output' | 'result', parts: Part[]): Artifact {
  return { artifactId: name, name, parts };
}
