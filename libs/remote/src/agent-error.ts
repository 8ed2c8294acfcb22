import { isObject, ToolError } from '#core';

export const LONGEST_MESSAGE = 4000;

/** An error that an A2A or ANP agent answered with. */
export class AgentError extends ToolError {
  /** The agent's own error code, if it is a Tercet gateway. */
  readonly reason?: string;

  constructor(message: string, { data, cause }: { data?: unknown; cause?: unknown } = {}) {
    super(message.slice(0, LONGEST_MESSAGE), { cause });
    this.reason = codeIn(data);
  }
}

/** A JSON-RPC error's `data` has the code as a field, or in A2A 1.0 as a google.rpc.ErrorInfo among a list. */
function codeIn(data: unknown): string | undefined {
  if (isObject(data)) return typeof data.code === 'string' ? data.code : undefined;
  const info = Array.isArray(data)
    ? data.filter(isObject).find(({ domain }) => domain === 'tercet')
    : undefined;
  return typeof info?.reason === 'string' ? info.reason.toLowerCase() : undefined;
}
