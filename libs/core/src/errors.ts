import { z } from 'zod';

/** Every way in which a request or a task can fail. docs/reference/errors.md explains each, and shells map them all. */
export const ERROR_CODES = [
  'malformed_json',
  'invalid_request',
  'invalid_input',
  'unauthenticated',
  'forbidden',
  'not_found',
  'unknown_tool',
  'unknown_task',
  'key_conflict',
  'wrong_state',
  'too_large',
  'rate_limited',
  'quota_exceeded',
  'unsupported',
  'unavailable',
  'tool_error',
  'timeout',
  'outcome_unknown',
  'replay_mismatch',
  'crashed',
  'tool_unavailable',
  'expired',
  'canceled',
  'rejected',
  'internal',
] as const;

/** Why a request or a task failed. docs/reference/errors.md explains each code. */
export type ErrorCode = (typeof ERROR_CODES)[number];

/** One bad field: its path (`items[0].sku`, or empty for the value itself) and what was expected there. */
export interface Issue {
  readonly path: string;
  readonly message: string;
}

/** An error as it is stored and sent. */
export interface Failure {
  readonly code: ErrorCode;
  readonly message: string;
  /** With `unsupported`: the kind of question that the tool asked and the client cannot answer. */
  readonly lacking?: string;
  /** How long to wait before sending the call again. */
  readonly retryAfterMs?: number;
}

export interface ErrorDetails extends Pick<Failure, 'lacking' | 'retryAfterMs'> {
  /**
   * Gives the rest of a mounted MCP tool's error result, for an MCP client: its `_meta`, and its binary content blocks.
   * Being a function, it is in no JSON of the error, such as a task's record or another protocol's reply.
   */
  readonly mcp?: () => Record<string, unknown>;
  readonly issues?: readonly Issue[];
  /** For the log only. */
  readonly cause?: unknown;
}

/** Errors that any client can cause in bulk. They get no stack trace, which would be most of their cost. */
const STACKLESS = new Set<ErrorCode>([
  'malformed_json',
  'invalid_request',
  'invalid_input',
  'unauthenticated',
  'forbidden',
  'not_found',
  'unknown_tool',
  'unknown_task',
  'rate_limited',
]);

/**
 * An error whose code and message are sent to the caller. Any other error stays in the log.
 *
 * @example
 * if (!ctx.caller.groups.includes('finance')) throw new TercetError('forbidden', 'Only finance may see this.');
 */
export class TercetError extends Error implements Failure {
  override name = 'TercetError';
  readonly issues?: readonly Issue[];
  readonly retryAfterMs?: number;
  readonly lacking?: string;
  declare readonly mcp?: ErrorDetails['mcp'];

  constructor(
    readonly code: ErrorCode,
    message: string,
    details: ErrorDetails = {},
  ) {
    const { stackTraceLimit } = Error;
    if (STACKLESS.has(code)) Error.stackTraceLimit = 0;
    super(message, details);
    Error.stackTraceLimit = stackTraceLimit;
    this.issues = details.issues;
    this.retryAfterMs = details.retryAfterMs;
    this.lacking = details.lacking;
    if (details.mcp) this.mcp = details.mcp;
  }
}

/**
 * Thrown by a tool to tell its caller what went wrong. It is final: the call is not retried.
 *
 * @example
 * if (!order) throw new ToolError(`There is no order ${orderId}.`);
 */
export class ToolError extends TercetError {
  override name = 'ToolError';

  constructor(message: string, options?: Pick<ErrorDetails, 'cause' | 'mcp'>) {
    super('tool_error', message, options);
  }
}

/** A stored failure as an error to throw. */
export function errorOf({ code, message, retryAfterMs }: Failure): TercetError {
  return code === 'tool_error' ? new ToolError(message) : new TercetError(code, message, { retryAfterMs });
}

/** An error with words for the caller, which is logged and retried all the same. */
export class TransientError extends TercetError {
  override name = 'TransientError';
}

/** A mistake in the configuration or in a tool's definition. Its message names the place and the fix. */
export class SetupError extends Error {
  override name = 'SetupError';
  readonly problems: readonly string[];

  constructor(problems: string | readonly string[], options?: ErrorOptions) {
    super([problems].flat().join('\n'), options);
    this.problems = [problems].flat();
  }
}

/** The first few of zod's issues, in our own form. */
export function issuesOf({ issues }: z.ZodError, max = 20): Issue[] {
  return issues.slice(0, max).map(({ path, message }) => ({
    path: z.core.toDotPath(path),
    message: message.replace(/^Invalid (?:input|option): /, ''),
  }));
}

export function describeIssues(issues: readonly Issue[]): string {
  return issues.map(({ path, message }) => (path ? `${path}: ${message}` : message)).join('; ');
}

export function invalidInput(subject: string, issues: readonly Issue[]): TercetError {
  return new TercetError('invalid_input', `Invalid ${subject}. ${describeIssues(issues)}.`, { issues });
}

/** What a caller is told about an error that was not written for them. */
export function internalError(requestId: string, cause?: unknown, words = 'Internal error'): TercetError {
  const message = `${words.replace(/\.$/, '')}. The server's log has it under request id ${requestId}.`;
  return new TercetError('internal', message, { cause });
}

export function messageOf(error: unknown): string {
  return (error as Partial<Error> | null | undefined)?.message ?? String(error);
}
