import { handleOf, toError } from 'tercet/shell';
import type { JsonObject, ToolInfo, ToolResult } from 'tercet/shell';
import { parseFields, withoutNull } from '../catalog/fields.js';
import type { Result } from '../method.js';
import { CODES, McpError, missingCapability } from '../protocol.js';
import type { Service } from '../service.js';
import type { Turn } from '../turn.js';
import { Conversation, type Retry } from './conversation.js';

/** MCP has no tasks for resources and prompts, so only an entry's own timeout ends the wait. */
const WAIT = 2 ** 31 - 1;

export interface Reading extends Retry {
  readonly kind: 'resource' | 'prompt';
  readonly name: string;
  /** Text, which is all that a URI or a prompt's arguments can hold. */
  readonly arguments?: JsonObject;
  present(result: ToolResult): Result;
}

/** Runs a resource or a prompt. Unlike a tool's, its failure is a protocol error. */
export async function read(service: Service, turn: Turn, reading: Reading): Promise<Result> {
  const { kind, name, arguments: given = {} } = reading;
  const input = typed(given, turn.gateway.view.find(name));
  const ended = await new Conversation(service, turn, { tool: name, kind, input, wait: WAIT }).conclude(
    reading,
  );
  if (ended.type === 'questions') return ended.result;
  if (ended.type === 'result') return reading.present(ended.result);
  if (ended.type === 'failure') throw toError(ended.error);

  const { task } = ended;
  if (task.questions && turn.modern)
    throw missingCapability(`The ${kind} "${name}" has a question for you.`, { elicitation: {} });
  const message = `The ${kind} "${name}" cannot be served now: its task is ${task.state}.`;
  throw new McpError(CODES.serverError, message, handleOf(task));
}

function typed(given: JsonObject, entry: ToolInfo | undefined): JsonObject {
  return parseFields(given, entry?.inputSchema ?? {}, (field) => {
    const { type } = withoutNull(field);
    return typeof type === 'string' && type !== 'string';
  });
}
