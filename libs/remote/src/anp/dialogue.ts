import { z } from 'zod';
import { isFinal, isObject, TASK_STATES, TercetError, ToolError } from '#core';
import type { Json, JsonObject, JsonSchema } from '#core';
import { AgentError } from '../agent-error.js';
import type { Dialogue, Turn } from '../dialogue.js';
import { RemoteFault } from '../fault.js';
import type { AnpClient } from './client.js';

/* ANP has no tasks. A Tercet gateway answers a long call with a handle, and has the task_* tools for it. */

export interface AnpRef {
  readonly taskId: string;
}

/** How long the other side holds each look, so that a result is heard at once and progress soon. */
const WAIT_MS = 1000;
const PATIENCE = { timeout: 10_000 };

const handle = z.object({ task_id: z.string(), state: z.enum(TASK_STATES), poll_after_ms: z.number() });

const report = z.object({
  state: z.enum(TASK_STATES),
  progress: z
    .object({ done: z.number(), total: z.number().optional(), message: z.string().optional() })
    .optional(),
  questions: z
    .record(z.string(), z.object({ message: z.string(), schema: z.custom<JsonSchema>(isObject) }))
    .optional(),
  result: z.custom<Json>().optional(),
  error: z.object({ code: z.string(), message: z.string() }).optional(),
});

/** Never offer these to callers: all would act as the gateway, and so see one another's tasks. */
export function isTaskTool(name: string): boolean {
  return /^task_(?:get|list|cancel|respond)$/.test(name);
}

/** Sends the call that begins a dialogue. It takes no signal: only its answer can say which task to cancel. */
export async function sendAnp(client: AnpClient, method: string, params: JsonObject): Promise<Turn<AnpRef>> {
  const value = await client.call(method, params);
  const taskId = isObject(value) && 'task_id' in value ? handle.safeParse(value).data?.task_id : undefined;
  return taskId === undefined ? { state: 'done', value } : { state: 'working', ref: { taskId } };
}

export function anpDialogue(client: AnpClient): Dialogue<AnpRef> {
  async function turnAfter(method: string, ref: AnpRef, params: JsonObject, signal: AbortSignal) {
    try {
      return toTurn(
        ref,
        await client.call(method, { task_id: ref.taskId, ...params }, { ...PATIENCE, signal }),
      );
    } catch (error) {
      if (!(error instanceof AgentError) || error.reason !== 'unknown_task') throw error;
      throw new TercetError('outcome_unknown', 'The agent took the call as a task, and no longer has it.');
    }
  }
  return {
    look: (ref, { signal }) => turnAfter('task_get', ref, { wait_ms: WAIT_MS }, signal),
    async answer(ref, answers, { signal }) {
      if (!answers) throw new ToolError('The question was declined.');
      return turnAfter('task_respond', ref, { answers }, signal);
    },
    cancel: ({ taskId }) => client.call('task_cancel', { task_id: taskId }, PATIENCE),
  };
}

function toTurn(ref: AnpRef, answer: Json): Turn<AnpRef> {
  const { data } = report.safeParse(answer);
  if (!data) throw new RemoteFault('The answer does not describe a task.', true);
  const { state, progress, questions, result, error } = data;
  if (state === 'completed') return { state: 'done', value: result };
  if (isFinal(state)) {
    const message = error?.message ?? `The agent's task was ${state}.`;
    throw error?.code === 'outcome_unknown' ? new TercetError(error.code, message) : new ToolError(message);
  }
  if (state === 'input_required' && questions) return { state: 'asking', ref, questions };
  // A task that waits for an approver is reported at once, so only then is there a need to pause.
  return { state: 'working', ref, progress, pollMs: state === 'awaiting_approval' ? undefined : 0 };
}
