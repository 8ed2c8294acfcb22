import { isFinal, toRpcError, type Progress, type Task, type TaskState } from 'tercet/shell';
import { inputRequestsFor, type KeyOf } from '../calls/questions.js';
import { missingCapability, TASKS_EXTENSION, type McpError } from '../protocol.js';
import type { Service } from '../service.js';
import type { Turn } from '../turn.js';
import { encodeResult, errorResult } from './tools.js';

/* The Tasks extension: https://github.com/modelcontextprotocol/ext-tasks */

const POLL_INTERVAL_MS = 1000;

const STATUS: Readonly<Record<TaskState, string>> = {
  awaiting_approval: 'working',
  queued: 'working',
  running: 'working',
  input_required: 'input_required',
  completed: 'completed',
  failed: 'failed',
  canceled: 'cancelled',
  rejected: 'failed',
};

export function needsTasksExtension(subject: string): McpError {
  return missingCapability(`${subject} needs a client that declares the extension ${TASKS_EXTENSION}.`, {
    extensions: { [TASKS_EXTENSION]: {} },
  });
}

/** A key may never be used twice in a task, and a question is asked again when its answer breaks a rule. */
export function inputKeyIn({ changedAt }: Task): KeyOf {
  return (name) => `${name}@${changedAt}`;
}

/** A task without what it has come to. The extension keeps `failed` for faults, so a `ToolError` completes it. */
export function taskHead({ site }: Service, task: Task): object {
  const { id, state, createdAt, changedAt, progress, error } = task;
  return {
    taskId: id,
    status: error?.code === 'tool_error' ? 'completed' : STATUS[state],
    statusMessage:
      state === 'awaiting_approval'
        ? 'Waiting for another person to approve.'
        : (error?.message ?? (progress && inWords(progress))),
    createdAt: new Date(createdAt).toISOString(),
    lastUpdatedAt: new Date(changedAt).toISOString(),
    // The extension counts from creation, and retention from the end.
    ttlMs: isFinal(state) ? changedAt - createdAt + site.tasks.retention : null,
    pollIntervalMs: POLL_INTERVAL_MS,
  };
}

export function taskInFull(service: Service, task: Task, turn: Turn): object {
  return { ...taskHead(service, task), ...bodyOf(task, turn) };
}

function bodyOf(task: Task, { gateway, version }: Turn): object | undefined {
  const { state, tool, questions, result, error } = task;
  const complete = (toolResult: object) => ({ result: { resultType: 'complete', ...toolResult } });
  if (questions) return { inputRequests: inputRequestsFor(questions, inputKeyIn(task)) };
  if (result) return complete(JSON.parse(encodeResult(result, gateway.view.find(tool), version)) as object);
  if (!error || state === 'canceled') return undefined;
  return error.code === 'tool_error' ? complete(errorResult(error)) : { error: toRpcError(error) };
}

function inWords({ done, total, message }: Progress): string {
  const amount = total === undefined ? `${done}` : `${done} of ${total}`;
  return message ? `${message} (${amount})` : amount;
}
