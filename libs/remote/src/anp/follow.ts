import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { isFinal, isObject, TASK_STATES, TercetError, ToolError } from '#core';
import type { Json, JsonObject, JsonSchema, Progress } from '#core';
import { RemoteFault } from '../fault.js';
import { AgentError, type AnpClient } from './client.js';

/** What a Tercet gateway answers with when a call has become a task. */
export interface Handle extends JsonObject {
  task_id: string;
}

export interface FollowOptions {
  /** Stops the following, but not the task: a run that is replayed may want it again. Call `task_cancel` for that. */
  readonly signal?: AbortSignal;
  readonly progress?: (progress: Progress) => void;
  /** Gives the answers to the task's questions, as `ctx.askAll` does. Without it, a task that asks is canceled. */
  readonly ask?: (questions: Record<string, { message: string; schema: JsonSchema }>) => Promise<object>;
  /** For how many milliseconds the agent may be out of reach, as during a restart. The default is a minute. */
  readonly patience?: number;
}

const WAIT_MS = 8000;
const POLL_MS = 1000;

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

export function isHandle(result: Json | undefined): result is Handle {
  if (!isObject(result) || typeof result.task_id !== 'string') return false;
  return typeof result.poll_after_ms === 'number' && TASK_STATES.some((state) => state === result.state);
}

/** Never offer these to callers: all would act as the gateway, and so see one another's tasks. */
export function isTaskTool(name: string): boolean {
  return /^task_(?:get|list|cancel|respond)$/.test(name);
}

/**
 * Waits for a task of another Tercet gateway to end, and gives its result.
 * @throws ToolError if the task failed, or TercetError `outcome_unknown`.
 */
export async function followTask(
  client: Pick<AnpClient, 'call'>,
  { task_id }: Handle,
  { signal, progress, ask, patience = 60_000 }: FollowOptions = {},
): Promise<Json> {
  let heardAt = performance.now();
  for (;;) {
    const askedAt = performance.now();
    try {
      const answer = await client.call(
        'task_get',
        { task_id, wait_ms: WAIT_MS },
        { signal, timeout: 2 * WAIT_MS },
      );
      const task = report.safeParse(answer).data;
      if (!task) throw new RemoteFault('The answer does not describe a task.', true);
      heardAt = performance.now();
      if (task.state === 'completed') return task.result ?? null;
      if (isFinal(task.state)) throw endOf(task);
      if (task.progress) progress?.(task.progress);
      if (task.questions && !ask) {
        await client.call('task_cancel', { task_id }, { signal });
        throw new ToolError('The agent asked a question, which cannot be passed on from here.');
      }
      if (task.questions && ask) {
        await client.call(
          'task_respond',
          { task_id, answers: (await ask(task.questions)) as JsonObject },
          { signal },
        );
      }
    } catch (error) {
      const isLost = error instanceof AgentError && error.reason === 'unknown_task';
      if (!isLost && !(error instanceof RemoteFault)) throw error;
      if (isLost || performance.now() - heardAt > patience) {
        throw new RemoteFault(
          `The agent took the call as a task, which cannot be read. ${error.message}`,
          true,
          error,
        );
      }
    }
    // A task that waits for a person is reported at once.
    await sleep(Math.max(0, askedAt + POLL_MS - performance.now()), undefined, { signal });
  }
}

function endOf({ state, error }: z.output<typeof report>): TercetError {
  const message = error?.message ?? `The agent's task was ${state}.`;
  return error?.code === 'outcome_unknown' ? new TercetError(error.code, message) : new ToolError(message);
}
