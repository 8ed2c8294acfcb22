import type { Message, Part as A2aPart, Task } from '@a2a-js/sdk';
import { isObject, type Json, type Part } from '#core';
import { malformed } from './exchange.js';

/** By their numbers in the protocol's `TaskState`. */
const STATES = [
  'working',
  'working',
  'working',
  'completed',
  'failed',
  'canceled',
  'input_required',
  'rejected',
  'auth_required',
] as const;

const stateOf = (code: number) => STATES[code] ?? 'working';
const isAgent = (role: number) => role === 2;

/** Where an agent's work stands, as plain JSON. A reply that is only a message is `completed` and has no id. */
export interface A2aTurn {
  readonly state: (typeof STATES)[number];
  readonly taskId?: string;
  readonly contextId?: string;
  /** Tells one status from the next, if the agent gives them times or messages. */
  readonly mark: string;
  /** The text of the status. */
  readonly note: string;
  /** The data of the status. */
  readonly noteData?: Json;
  readonly parts: readonly Part[];
  readonly value?: Json;
}

export function turnOf(reply: Message | Task): A2aTurn {
  const contextId = reply.contextId || undefined;
  if ('parts' in reply)
    return { state: 'completed', contextId, mark: '', note: '', ...contentOf(reply.parts) };
  const { id, status, artifacts, history } = reply;
  if (!id || !status) throw malformed('an A2A task or message');

  const state = stateOf(status.state);
  const said = status.message?.parts ?? [];
  const made = artifacts.flatMap(({ parts }) => joinChunks(parts));
  // Results belong in artifacts, but many agents put them in the status or only in the history.
  const lastWord = history.findLast(({ role }) => isAgent(role))?.parts ?? [];
  const result = state === 'completed' ? [made, said, lastWord].find(({ length }) => length > 0) : undefined;
  return {
    state,
    taskId: id,
    contextId,
    mark: `${status.timestamp ?? ''}${status.message?.messageId ?? ''}`,
    note: said.flatMap(({ content }) => (content?.$case === 'text' ? content.value : [])).join('\n'),
    noteData: contentOf(said).value,
    ...contentOf(result ?? []),
  };
}

/** An artifact that was streamed holds a part for each chunk. */
function joinChunks(parts: readonly A2aPart[]): A2aPart[] {
  const joined: A2aPart[] = [];
  for (const part of parts) {
    const last = joined.at(-1)?.content;
    if (last?.$case === 'text' && part.content?.$case === 'text') last.value += part.content.value;
    else joined.push(part);
  }
  return joined;
}

function contentOf(given: readonly A2aPart[]): Pick<A2aTurn, 'parts' | 'value'> {
  const values = given.flatMap(({ content }) => (content?.$case === 'data' ? [content.value as Json] : []));
  const value = values.length > 1 ? values : values[0];
  const parts = given.flatMap(partOf);
  // Agents repeat their data as text for callers that read nothing else. Our own shells do that again.
  return { value, parts: parts.filter((part) => part.type !== 'text' || !repeats(part.text, value)) };
}

function repeats(text: string, value: Json | undefined): boolean {
  const plain = isObject(value) && Object.keys(value).join() === 'result' ? value.result : value;
  return text === JSON.stringify(value) || text === JSON.stringify(plain) || text === plain;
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
