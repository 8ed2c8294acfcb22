import type { Task as McpTask, TaskStatus } from '@modelcontextprotocol/server/ext/tasks';
import { describeWaiting, isFinal, toRpcError, type Progress, type Task, type TaskState } from 'tercet/shell';
import { toInputRequests, type InputKey } from '../calls/questions.js';
import { decodeResult, type ObjectResult } from '../method.js';
import type { RequestContext } from '../request-context.js';
import { encodeResult, errorResult } from './tools.js';

/* The Tasks extension: https://github.com/modelcontextprotocol/ext-tasks */

const POLL_INTERVAL_MS = 1000;

const STATUS: Readonly<Record<TaskState, TaskStatus>> = {
  awaiting_approval: 'working',
  queued: 'working',
  running: 'working',
  input_required: 'input_required',
  completed: 'completed',
  failed: 'failed',
  canceled: 'cancelled',
  rejected: 'failed',
};

/** A task may never reuse a key, but it asks a question again after an invalid answer. So the key holds the time. */
export function inputKeyFor({ changedAt }: Task): InputKey {
  return (name) => `${name}@${changedAt}`;
}

/** A task without its questions, result or error. */
export function describeTaskStatus(task: Task, { server }: RequestContext): ObjectResult {
  const { id, state, createdAt, changedAt, progress, waiting, error } = task;
  return {
    taskId: id,
    // The extension reserves `failed` for protocol errors. A `ToolError` is a completed task with an error result.
    status: error?.code === 'tool_error' ? 'completed' : STATUS[state],
    statusMessage:
      state === 'awaiting_approval'
        ? 'Waiting for another person to approve.'
        : (error?.message ?? (waiting ? describeWaiting(waiting) : progress && formatProgress(progress))),
    createdAt: new Date(createdAt).toISOString(),
    lastUpdatedAt: new Date(changedAt).toISOString(),
    // The extension counts from the task's creation, and `retention` from its end.
    ttlMs: isFinal(state) ? changedAt - createdAt + server.site.tasks.retention : null,
    pollIntervalMs: POLL_INTERVAL_MS,
  } satisfies McpTask;
}

export function describeTaskInFull(task: Task, context: RequestContext): ObjectResult {
  return { ...describeTaskStatus(task, context), ...describeOutcome(task, context) };
}

function describeOutcome(task: Task, { gateway, version }: RequestContext): object | undefined {
  const { state, tool, questions, result, error } = task;
  const complete = (toolResult: object) => ({ result: { resultType: 'complete', ...toolResult } });
  if (questions) return { inputRequests: toInputRequests(questions, inputKeyFor(task)) };
  if (result) return complete(decodeResult(encodeResult(result, gateway.view.find(tool), version)));
  if (!error || state === 'canceled') return undefined;
  return error.code === 'tool_error' ? complete(errorResult(error)) : { error: toRpcError(error) };
}

function formatProgress({ done, total, message }: Progress): string {
  const amount = total === undefined ? `${done}` : `${done} of ${total}`;
  return message ? `${message} (${amount})` : amount;
}
