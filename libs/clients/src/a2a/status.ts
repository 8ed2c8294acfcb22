import { Role, TaskState } from '@a2a-js/sdk';
import type { Artifact, Part as A2aPart, SendMessageResult, Task } from '@a2a-js/sdk';
import { encodeJson, isObject, ToolError, type Json, type Part } from '#core';
import { malformedAnswer } from '../errors.js';
import type { CallStatus, Done } from '../tasks/status.js';
import { fromSdk } from './numbers.js';
import { readQuestions, refuseCredentialRequest, type AnswerFormat, type DataPart } from './questions.js';
import { NO_MESSAGE_ID } from './replies.js';

export interface A2aRef extends AnswerFormat {
  readonly taskId: string;
  readonly contextId?: string;
}

const FAILED_STATES = new Map([
  [TaskState.TASK_STATE_FAILED, 'failed'],
  [TaskState.TASK_STATE_CANCELED, 'canceled'],
  [TaskState.TASK_STATE_REJECTED, 'rejected'],
]);

/**
 * Reads any agent's task, or a reply that is only a message.
 * @throws ToolError if the task has ended without a result.
 */
export function statusOf(reply: SendMessageResult): CallStatus<A2aRef> {
  if ('parts' in reply) return resultOf(answerIn(reply));
  const { id, contextId, status, history } = reply;
  if (!status) throw malformedAnswer('an A2A task or message');

  const statusParts = answerIn(status.message);
  // Results belong in artifacts, but many agents put them in the status or only in the history.
  const artifactParts = () => {
    const artifacts = withoutPartialOutput(reply);
    const whole = artifacts.flatMap(({ parts }) => parts);
    return artifacts.flatMap((artifact) => joinChunks(answerIn(artifact, whole)));
  };
  const lastMessage = () =>
    answerIn(history.findLast((each) => each.role === Role.ROLE_AGENT && answerIn(each).length > 0));
  if (status.state === TaskState.TASK_STATE_COMPLETED)
    return resultOf([artifactParts(), statusParts].find(({ length }) => length > 0) ?? lastMessage());

  const text = textOf(statusParts);
  const failedAs = FAILED_STATES.get(status.state);
  if (failedAs) {
    const detail = dataOf(statusParts);
    const said = detail === undefined ? textOf(artifactParts()) : encodeJson(detail);
    throw new ToolError(text || `The agent's task ended as ${failedAs}. ${said}`.trim());
  }
  if (!id) throw malformedAnswer('an A2A task or message');

  const ref = { taskId: id, contextId: contextId || undefined };
  const dataParts = dataPartsOf(status.message?.parts ?? []);
  // ADK for JavaScript asks for one as input-required, and ADK for Python as auth-required.
  refuseCredentialRequest(dataParts);
  // Auth-required counts as working: an approval or a sign-in happens outside the protocol, and the task then goes on.
  if (status.state !== TaskState.TASK_STATE_INPUT_REQUIRED)
    return { state: 'working', ref, progress: text ? { done: 0, message: text } : undefined };

  const messageId = status.message?.messageId ?? '';
  const message = text || textOf(artifactParts()) || textOf(lastMessage()) || 'The agent needs more input.';
  const { questions, format } = readQuestions(message, dataParts);
  return {
    state: 'asking',
    ref: { ...ref, ...format },
    mark: `${status.timestamp ?? ''}${messageId === NO_MESSAGE_ID ? '' : messageId}`,
    questions,
  };
}

/**
 * Google's ADK sends a model's reasoning, and its calls of its own tools, among the parts of its answer.
 * @param whole The parts of all the artifacts, since it may give each call an artifact of its own.
 */
function answerIn(holder: { parts: A2aPart[] } | undefined, whole = holder?.parts ?? []): A2aPart[] {
  const isThought = ({ metadata }: A2aPart) => metadata?.adk_thought === true;
  const isOwnCall = ({ metadata }: A2aPart) =>
    /^function_(?:call|response)$/.test(String(metadata?.adk_type));
  const hasAnswer = whole.some((part) => !isThought(part) && !isOwnCall(part));
  return (holder?.parts ?? []).filter((part) => !isThought(part) && !(hasAnswer && isOwnCall(part)));
}

function textOf(parts: readonly A2aPart[]): string {
  return parts.flatMap(({ content }) => (content?.$case === 'text' ? content.value : [])).join('\n');
}

/** The value of the one data part, or a list if there are several. */
export function dataOf(parts: readonly A2aPart[]): Json | undefined {
  const values = parts.flatMap(({ content }) =>
    content?.$case === 'data' ? [fromSdk(content.value as Json)] : [],
  );
  return values.length > 1 ? values : values[0];
}

function dataPartsOf(parts: readonly A2aPart[]): DataPart[] {
  return parts.flatMap((part) => {
    const data = dataOf([part]);
    return isObject(data) ? { data, metadata: part.metadata } : [];
  });
}

/** Beside a task's result, a Tercet gateway has what the tool emitted on the way. That is not part of the result. */
function withoutPartialOutput({ artifacts, metadata }: Task): Artifact[] {
  const isTercet =
    metadata?.skillId !== undefined &&
    artifacts.map(({ artifactId }) => artifactId).join() === 'output,result';
  return isTercet ? artifacts.slice(1) : artifacts;
}

/** An artifact that was streamed holds a part for each chunk. */
function joinChunks(parts: readonly A2aPart[]): A2aPart[] {
  const joined: A2aPart[] = [];
  for (const part of parts) {
    const last = joined.at(-1)?.content;
    if (last?.$case === 'text' && part.content?.$case === 'text') last.value += part.content.value;
    else joined.push({ ...part, content: part.content && { ...part.content } });
  }
  return joined;
}

function resultOf(given: readonly A2aPart[]): Done {
  const value = dataOf(given);
  // Agents repeat their data as text for clients that read nothing else. Our own shells would add that text again.
  const parts = given.flatMap(partOf).filter((part) => part.type !== 'text' || !repeats(part.text, value));
  const [first] = parts;
  const isOnlyText = first?.type === 'text' && parts.length === 1 && value === undefined;
  return isOnlyText ? { state: 'done', value: first.text } : { state: 'done', value, parts };
}

function repeats(text: string, value: Json | undefined): boolean {
  const unwrapped = isObject(value) && Object.keys(value).join() === 'result' ? value.result : value;
  return text === encodeJson(value) || text === encodeJson(unwrapped) || text === unwrapped;
}

function partOf({ content, mediaType, filename }: A2aPart): Part[] {
  const name = filename || undefined;
  if (content?.$case === 'text') return [{ type: 'text', text: content.value }];
  if (content?.$case === 'url')
    return [{ type: 'link', uri: content.value, name, mediaType: mediaType || undefined }];
  if (content?.$case !== 'raw') return [];
  const data = content.value.toString('base64');
  const [family] = mediaType.split('/');
  if (family === 'image' || family === 'audio') return [{ type: family, mediaType, data }];
  return [{ type: 'file', mediaType: mediaType || 'application/octet-stream', name, data }];
}
