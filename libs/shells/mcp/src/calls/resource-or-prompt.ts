import { handleOf, toError } from 'tercet/shell';
import type { JsonObject, ToolInfo, ToolResult } from 'tercet/shell';
import { parseJsonFields, withoutNull } from '../catalog/fields.js';
import type { Result } from '../method.js';
import { ERROR_CODES, McpError, missingCapability } from '../protocol.js';
import type { RequestContext } from '../request-context.js';
import { PendingCall, type RetryParams } from './pending-call.js';

/** MCP has no tasks for resources and prompts, so the request waits until the entry's own timeout. */
const MAX_WAIT_MS = 2 ** 31 - 1;

export interface ResourceOrPromptCall extends RetryParams {
  readonly kind: 'resource' | 'prompt';
  readonly name: string;
  /** Every value is text, since a URI or a prompt's arguments can hold nothing else. */
  readonly arguments?: JsonObject;
  /** What the handler reads as `ctx.message`. */
  readonly message?: JsonObject;
  readonly toResult: (result: ToolResult) => Result;
}

/** Unlike a tool's failure, a resource's or a prompt's is a protocol error. */
export async function callResourceOrPrompt(
  context: RequestContext,
  { kind, name, arguments: args = {}, message, requestState, inputResponses, toResult }: ResourceOrPromptCall,
): Promise<Result> {
  const input = parseArguments(args, context.gateway.view.find(name));
  const target = { tool: name, kind, input, message, wait: MAX_WAIT_MS };
  const pending = new PendingCall(context, target);
  const outcome =
    context.modern && requestState !== undefined
      ? await pending.resume(requestState, inputResponses)
      : await pending.finish(await context.call(target), inputResponses);
  if (outcome.type === 'input_required') return outcome.result;
  if (outcome.type === 'result') return toResult(outcome.result);
  if (outcome.type === 'failure') throw toError(outcome.error);

  const { task } = outcome;
  if (task.questions && context.modern)
    throw missingCapability(`The ${kind} "${name}" has a question for you.`, { elicitation: {} });
  const problem = `The ${kind} "${name}" cannot be served now: its task is ${task.state}.`;
  throw new McpError(ERROR_CODES.serverError, problem, handleOf(task));
}

/** Parses the text of each argument whose field has a type other than string. */
function parseArguments(args: JsonObject, entry: ToolInfo | undefined): JsonObject {
  return parseJsonFields(args, entry?.inputSchema ?? {}, (field) => {
    const { type } = withoutNull(field);
    return typeof type === 'string' && type !== 'string';
  });
}
