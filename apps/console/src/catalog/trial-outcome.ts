import { tryParseJson } from '../data/parse-json.js';
import type { Tone, Trial } from '../data/types.js';

/** A tool's own result may have a `task_id` too, but only a handle has both of these. */
interface Handle {
  readonly task_id?: unknown;
  readonly poll_after_ms?: unknown;
}

/** The members of an MCP, A2A or ANP response that say how a call went. */
interface RpcResponse {
  readonly error?: { readonly data?: Handle };
  readonly result?:
    | (Handle & {
        readonly isError?: boolean;
        readonly structuredContent?: Handle;
        readonly task?: { readonly id?: unknown; readonly status?: { readonly state?: string } };
      })
    | null;
}

interface Outcome {
  readonly label: string;
  readonly tone: Tone;
  readonly taskId?: string;
}

const RESULT: Outcome = { label: 'Result', tone: 'good' };
const ERROR: Outcome = { label: 'Error', tone: 'bad' };

const taskOr = (otherwise: Outcome, id: unknown): Outcome =>
  typeof id === 'string' ? { label: 'Task', tone: 'busy', taskId: id } : otherwise;

const idIn = (handle?: Handle | null) => handle?.poll_after_ms !== undefined && handle.task_id;

/** All but REST answer 200 to a call that failed, so the status alone would mislead. */
export function outcomeOf(shell: string, { status, body }: Trial['response']): Outcome {
  const answer = tryParseJson(body) ?? {};
  if (shell === 'rest') return status === 200 ? RESULT : taskOr(ERROR, status === 202 && idIn(answer));

  const { error, result } = answer as RpcResponse;
  // MCP has no tasks for resources and prompts, so one that asks a question gives its handle in an error.
  if (error) return taskOr(ERROR, shell === 'mcp' && idIn(error.data));
  const state = (shell === 'a2a' && result?.task?.status?.state) || '';
  if ((status !== 200 && status !== 202) || (shell === 'mcp' && result?.isError)) return ERROR;
  if (/_(?:FAILED|REJECTED|CANCELED)$/.test(state)) return ERROR;
  if (state === 'TASK_STATE_COMPLETED') return RESULT;
  return taskOr(RESULT, state ? result?.task?.id : idIn(result?.structuredContent ?? result));
}
