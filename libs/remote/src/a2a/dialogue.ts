import { isObject, ToolError, type Json, type JsonObject } from '#core';
import type { Asking, Dialogue, Turn } from '../dialogue.js';
import type { A2aAgent, A2aMessage } from './agent.js';
import type { A2aTurn } from './turn.js';

export interface A2aRef {
  readonly taskId: string;
  readonly contextId?: string;
  /** Whether the open questions came with schemas, and so are answered with data. */
  readonly structured?: boolean;
}

/** How long a send goes on after its call has ended, for the sake of learning which task to cancel. */
const LINGER = 5000;

const IN_WORDS = { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] };

/** Sends the message that begins a dialogue. */
export async function sendA2a(
  agent: A2aAgent,
  message: A2aMessage,
  signal: AbortSignal,
): Promise<Turn<A2aRef>> {
  signal.throwIfAborted();
  const late = new AbortController();
  const linger = () => setTimeout(() => late.abort(signal.reason), LINGER).unref();
  signal.addEventListener('abort', linger);
  try {
    return toTurn(await agent.send(message, late.signal));
  } finally {
    signal.removeEventListener('abort', linger);
  }
}

export function a2aDialogue(agent: A2aAgent): Dialogue<A2aRef> {
  return {
    look: async ({ taskId }, { signal }) => toTurn(await agent.get(taskId, signal)),
    async answer({ structured, ...task }, answers, { signal }) {
      if (!answers) throw new ToolError('The question was declined.');
      const said = structured ? { data: { answers } } : { text: answers.reply?.text as string };
      const turn = toTurn(await agent.send({ ...task, ...said }, signal));
      // With nothing to tell it by, this may be the question that was just answered.
      return turn.state === 'asking' && !turn.mark ? { state: 'working', ref: task } : turn;
    },
    cancel: ({ taskId }) => agent.cancel(taskId, AbortSignal.timeout(10_000)),
  };
}

function toTurn({
  state,
  taskId = '',
  contextId,
  mark,
  note,
  noteData,
  parts,
  value,
}: A2aTurn): Turn<A2aRef> {
  const ref = { taskId, contextId };
  switch (state) {
    case 'completed': {
      const [only, ...others] = parts;
      const isText = only?.type === 'text' && others.length === 0 && value === undefined;
      return isText ? { state: 'done', value: only.text } : { state: 'done', value, parts };
    }
    case 'input_required': {
      const forms = formsIn(noteData);
      const questions = forms ?? {
        reply: { message: note || 'The agent needs more input.', schema: IN_WORDS },
      };
      return { state: 'asking', ref: { ...ref, structured: forms && true }, mark, questions };
    }
    // An approval or a sign-in happens outside the protocol, and the task then goes on by itself.
    case 'auth_required':
    case 'working':
      return { state: 'working', ref, progress: note ? { done: 0, message: note } : undefined };
    default:
      throw new ToolError(note || `The agent's task ended as ${state}.`);
  }
}

/** Tercet's own agents send their questions as data too, each with a schema. */
function formsIn(data: Json | undefined): Asking<A2aRef>['questions'] | undefined {
  const questions = isObject(data) && data.questions;
  const isForm = (ask?: Json) => isObject(ask) && typeof ask.message === 'string' && isObject(ask.schema);
  if (!isObject(questions) || Object.keys(questions).length === 0) return undefined;
  if (!Object.values(questions).every(isForm)) return undefined;
  const forms = Object.entries(questions as Record<string, { message: string; schema: JsonObject }>);
  return Object.fromEntries(forms.map(([key, { message, schema }]) => [key, { message, schema }]));
}
