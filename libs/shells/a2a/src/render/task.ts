import { describeWaiting, isObject } from 'tercet/shell';
import type { Json, JsonObject, Task, TaskEvent, ToolInfo, ToolResult, View } from 'tercet/shell';
import { STATES } from '../model.js';
import type { A2aTask, Artifact, Message, Part, Status, StreamEvent, TaskRef } from '../model.js';
import { findSkill, skillsOf } from '../skills.js';
import { renderPart, renderResult } from './parts.js';
import {
  askForAnswers,
  askForInput,
  askForSkill,
  AWAITING_APPROVAL,
  describeProgress,
  hasLink,
  NEEDS_SKILL,
  summarize,
} from './text.js';

/** A task as A2A shows it, from a snapshot and the events that the snapshot includes. */
export function renderTask(task: Task, events: readonly TaskEvent[], historyLength = Infinity): A2aTask {
  const ref = taskRefOf(task);
  const output = events.flatMap((event) => (event.type === 'output' ? event.parts.map(renderPart) : []));
  const artifacts = [...(output.length > 0 ? [artifact('output', output)] : []), ...artifactsOf(task.result)];
  const history = historyLength > 0 ? historyOf(ref, events).slice(-historyLength) : [];
  return {
    id: task.id,
    contextId: ref.contextId,
    status: renderStatus(ref, task, task.changedAt),
    artifacts: artifacts.length > 0 ? artifacts : undefined,
    history: history.length > 0 ? history : undefined,
    metadata: task.draft ? undefined : { skillId: task.tool },
  };
}

/** Whether a task still waits for a message that names its skill and input. */
export function isOpenDraft({ draft, state }: Task): boolean {
  return draft === true && state === 'input_required';
}

/**
 * Asks with the caller's skills as they are now, which would be too much to store or to repeat in a listing.
 * @param matches Those that match the message. A draft does not keep that, so a later read has none.
 */
export function renderDraft(draft: Task, view: View, matches: readonly ToolInfo[] = []): A2aTask {
  const { id, tool, changedAt } = draft;
  const skill = findSkill(view, tool);
  const parts = [{ text: skill ? askForInput(skill) : askForSkill(skillsOf(view), matches) }];
  const message: Message = {
    messageId: `${id}.${changedAt}${matches.length > 0 ? '.matches' : ''}`,
    role: 'ROLE_AGENT',
    parts,
    ...taskRefOf(draft),
  };
  const task = renderTask(draft, []);
  return { ...task, status: { ...task.status, message } };
}

/**
 * The updates that a stream or a webhook gets for one event.
 * @param append Whether the task had output before it. The first chunk of an artifact must not append.
 */
export function renderUpdates(ref: TaskRef, event: TaskEvent, append: boolean): StreamEvent[] {
  switch (event.type) {
    case 'message':
      return [];
    case 'output':
      if (event.parts.length === 0) return [];
      return [
        { artifactUpdate: { ...ref, artifact: artifact('output', event.parts.map(renderPart)), append } },
      ];
    case 'progress':
      return [
        { statusUpdate: { ...ref, status: renderStatus(ref, { ...event, state: 'running' }, event.at) } },
      ];
    case 'state':
      return [
        ...artifactsOf(event.result).map((artifact) => ({
          artifactUpdate: { ...ref, artifact, lastChunk: true },
        })),
        { statusUpdate: { ...ref, status: renderStatus(ref, event, event.at) } },
      ];
  }
}

/** No chunk is known to be the last when it is sent, and Google's ADK shows none but the first until one is. */
export function renderEndOfOutput(ref: TaskRef): StreamEvent {
  const empty = artifact('output', [{ text: '' }]);
  return { artifactUpdate: { ...ref, artifact: empty, append: true, lastChunk: true } };
}

/** The A2A message that an event holds. Another shell may have stored a message of its own form. */
export function messageIn(event: TaskEvent): Message | undefined {
  return event.type === 'message' && isMessage(event.message) ? event.message : undefined;
}

function isMessage(value: Json): value is Message {
  return isObject(value) && typeof value.messageId === 'string' && Array.isArray(value.parts);
}

/** The messages that the caller sent, and the questions put to them. */
function historyOf(ref: TaskRef, events: readonly TaskEvent[]): Message[] {
  return events.flatMap((event) => {
    if (event.type === 'state' && event.questions) return statusMessage(ref, event) ?? [];
    const message = messageIn(event);
    return message ? { ...message, ...ref } : [];
  });
}

function artifactsOf(result: ToolResult | undefined): Artifact[] {
  const isEmpty = !result || (result.json === undefined && result.parts.length === 0);
  return isEmpty ? [] : [artifact('result', renderResult(result))];
}

function artifact(name: 'output' | 'result', parts: Part[]): Artifact {
  return { artifactId: name, name, parts };
}

/** What a status is rendered from. A task's snapshot has these fields, and so has a state event. */
type StatusFields = Pick<
  Task,
  'state' | 'draft' | 'cursor' | 'progress' | 'waiting' | 'questions' | 'result' | 'error'
>;

/** A task that another protocol started has no context, so it is a context of its own. */
export function taskRefOf({ id, contextId = id }: Pick<Task, 'id' | 'contextId'>): TaskRef {
  return { taskId: id, contextId };
}

function renderStatus(ref: TaskRef, fields: StatusFields, at: number): Status {
  const message = statusMessage(ref, fields);
  const state = hasLink(fields.questions) ? 'TASK_STATE_AUTH_REQUIRED' : STATES[fields.state];
  return { state, message, timestamp: new Date(at).toISOString() };
}

/** The agent's message in a status. Its id holds the log's cursor, so it is the same on every read and replica. */
function statusMessage({ taskId, contextId }: TaskRef, fields: StatusFields): Message | undefined {
  const parts = statusParts(fields);
  return parts && { messageId: `${taskId}.${fields.cursor}`, role: 'ROLE_AGENT', parts, taskId, contextId };
}

function statusParts({
  state,
  draft,
  progress,
  waiting,
  questions = {},
  result,
  error,
}: StatusFields): Part[] | undefined {
  const textAndData = (text: string, data: object) => [{ text }, { data: data as JsonObject }];
  switch (state) {
    case 'queued':
      return undefined;
    case 'running':
      if (waiting) return textAndData(describeWaiting(waiting), { waiting, progress });
      return progress && textAndData(describeProgress(progress), { progress });
    case 'awaiting_approval':
      return [{ text: AWAITING_APPROVAL }];
    case 'input_required':
      if (draft) return [{ text: NEEDS_SKILL }];
      return textAndData(askForAnswers(questions), { questions });
    case 'completed':
      return [{ text: summarize(result) }];
    case 'failed':
    case 'canceled':
    case 'rejected':
      return error && textAndData(error.message, { error });
  }
}
