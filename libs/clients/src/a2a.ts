import { randomUUID } from 'node:crypto';
import { TercetError, type Json, type JsonObject, type TaskState } from '#core';
import type { Connect, TaskReport } from './client.js';
import { send, sendRpc } from './exchange.js';

interface Parts {
  readonly parts: JsonObject[];
}

interface A2aTask {
  readonly id: string;
  readonly status: { state: keyof typeof STATES; message?: Parts };
  readonly artifacts?: ({ artifactId: string } & Parts)[];
}

const STATES = {
  TASK_STATE_AUTH_REQUIRED: 'awaiting_approval',
  TASK_STATE_SUBMITTED: 'queued',
  TASK_STATE_WORKING: 'running',
  TASK_STATE_INPUT_REQUIRED: 'input_required',
  TASK_STATE_COMPLETED: 'completed',
  TASK_STATE_FAILED: 'failed',
  TASK_STATE_CANCELED: 'canceled',
  TASK_STATE_REJECTED: 'rejected',
} as const satisfies Record<string, TaskState>;

const headers = { 'a2a-version': '1.0' };

export const a2a: Connect = (target) => {
  const request = <Result>(method: string, params: object) =>
    sendRpc<Result>(target, '/a2a', { method, params }, headers);
  const say = (data: JsonObject, taskId?: string) =>
    request<{ task: A2aTask } | { message: Parts }>('SendMessage', {
      message: { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ data }], taskId },
      configuration: { returnImmediately: true },
    });
  return {
    async list() {
      const card = await send<{ skills: { id: string }[] }>(target, '/.well-known/agent-card.json', {
        headers,
      });
      return card.skills.map(({ id }) => id);
    },
    async call(skill, input) {
      const reply = await say({ skill, input });
      if ('message' in reply) return valueOf(reply.message);
      const { task_id, state, error } = reportOf(reply.task);
      if (error) throw new TercetError(error.code, error.message);
      return { task_id, state, poll_after_ms: 1000 };
    },
    tasks: {
      get: async (id) => reportOf(await request('GetTask', { id })),
      cancel: (id) => request('CancelTask', { id }),
      respond: (id, answers) => say({ answers }, id),
    },
  };
};

function reportOf({ id, status, artifacts }: A2aTask): TaskReport {
  const state = STATES[status.state];
  const result = artifacts?.find(({ artifactId }) => artifactId === 'result');
  // A status message's data part holds `questions`, `error` or `progress`.
  const details = status.message?.parts.find(({ data }) => data)?.data as Partial<TaskReport> | undefined;
  return {
    ...details,
    task_id: id,
    state,
    ...(state === 'completed' && { result: result ? valueOf(result) : null }),
  };
}

function valueOf({ parts }: Parts): Json {
  const data = parts.find((part) => 'data' in part)?.data;
  if (parts.some((part) => 'raw' in part || 'url' in part)) return { content: parts };
  return data ?? (parts.length === 1 ? parts[0]?.text : undefined) ?? { content: parts };
}
