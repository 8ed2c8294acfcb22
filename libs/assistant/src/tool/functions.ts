import type OpenAI from 'openai';
import { decodeJson, dereference, encodeJson, FUNCTION_FORMATS, isObject } from 'tercet/shell';
import { holdsSensitive, propertiesOf } from 'tercet/shell';
import type { CallResult, ModelCall } from 'tercet/shell';
import { z } from 'zod';
import { Content, TercetError } from '#core';
import type { Json, JsonObject, Part, ToolContext, ToolInfo } from '#core';
import type { Message, Reply } from './model.js';

const { openai } = FUNCTION_FORMATS;

/** Past this many tools, the model is given those that match, and a way to search for others. */
const MAX_DECLARED = 40;
const MAX_FOUND = 10;
const MAX_RESULT_LENGTH = 50_000;
const MAX_INPUT_DEPTH = 64;
/** After these, a tool has not run. */
const REFUSALS = ['unknown_tool', 'forbidden', 'invalid_input', 'rate_limited', 'rejected'];

/** The functions that the model has in one task: the caller's tools, and two of the assistant's own. */
export class Functions {
  /** Files and images from tools, which go to the caller with the answer. */
  readonly attachments: Part[] = [];
  /** The names of the tools that ran and may have changed something. */
  readonly writes = new Set<string>();
  /** Set once a write may or may not have taken effect. The task must end there, or the model might repeat it. */
  doubt?: TercetError;
  private readonly ask: ToolInfo;
  private readonly search: ToolInfo;
  private found: readonly ToolInfo[] = [];

  static async open(ctx: ToolContext, request: string): Promise<Functions> {
    const functions = new Functions(ctx, await ctx.listTools());
    if (functions.needsSearch) await functions.find(request);
    return functions;
  }

  private constructor(
    private readonly ctx: ToolContext,
    private readonly tools: readonly ToolInfo[],
  ) {
    this.ask = this.own(
      'ask_user',
      'question',
      'Ask the user for something that you need and cannot look up.',
    );
    this.search = this.own(
      'search_tools',
      'query',
      'Find more tools, by a few words for what you want to do.',
    );
  }

  get declared(): OpenAI.ChatCompletionTool[] {
    const tools = this.needsSearch ? [...this.found, this.search] : this.tools;
    return [...tools, this.ask].flatMap(declare);
  }

  /** Makes the calls in a reply, in order, and gives the messages with their results. */
  async run(reply: Reply): Promise<Message[]> {
    const results: CallResult[] = [];
    for (const call of openai.parseCalls(reply as unknown as Json) ?? []) {
      try {
        results.push({ call, result: this.toResult(await this.call(call)) });
      } catch (error) {
        // Anything else is not the model's to handle, such as the end of a run that has to wait.
        if (!(error instanceof TercetError)) throw error;
        results.push({ call, error });
      }
    }
    return (openai.toMessages(results) as Message[]).map((message) => shorten(message, MAX_RESULT_LENGTH));
  }

  private get needsSearch(): boolean {
    return this.tools.length > MAX_DECLARED;
  }

  private async call(call: ModelCall): Promise<Json | Content | undefined> {
    const { ctx, ask, search } = this;
    const name = typeof call.name === 'string' ? call.name : '';
    const input = inputOf(call);
    if (this.doubt) throw new TercetError('canceled', 'This call was not made.');
    if (name === ask.name) {
      const question = { message: textIn(input, 'question'), schema: z.object({ answer: z.string() }) };
      return (await ctx.ask('question', question)).answer;
    }
    if (name === search.name) return this.find(textIn(input, 'query'));

    // `ctx.call` alone decides what may be called, whatever the model was or was not told of.
    const tool = this.tools.find((each) => each.name === name);
    const whole = tool ? await withSensitiveFields(input, tool, ctx) : input;
    const noteRun = () => tool && tool.effect !== 'read' && this.writes.add(name);
    try {
      const returned = await ctx.call(name, whole, { maskSensitive: true });
      noteRun();
      return returned;
    } catch (error) {
      const code = error instanceof TercetError ? error.code : '';
      if (!REFUSALS.includes(code)) noteRun();
      if (code === 'outcome_unknown')
        this.doubt = new TercetError(
          code,
          `The call of "${name}" may or may not have taken effect, so the assistant stopped.`,
        );
      throw error;
    }
  }

  private async find(query: string): Promise<string> {
    const matches = (await this.ctx.listTools(query)).slice(0, MAX_FOUND);
    this.found = [...new Set([...matches, ...this.found])].slice(0, MAX_DECLARED);
    const names = matches.map(({ name }) => name).join(', ');
    return names ? `You can now call: ${names}.` : 'No tool matches. Try other words.';
  }

  private toResult(returned: Json | Content | undefined) {
    const { parts, value } = returned instanceof Content ? returned : new Content([], returned);
    const shown = parts.map((part): Part => {
      if (part.type === 'text' || (part.type === 'link' && !part.fileId)) return part;
      this.attachments.push(part);
      if ('text' in part) return part;
      const name = 'name' in part ? part.name : undefined;
      return { type: 'text', text: `[Sent to the user with your answer: ${name ?? part.mediaType}]` };
    });
    const text = typeof value === 'string' ? value : encodeJson(value);
    // The format shows the value only where no part is text.
    const hasText = parts.some(({ type }) => type === 'text');
    return {
      value: value as Json,
      text,
      parts: hasText || !text ? shown : [{ type: 'text' as const, text }, ...shown],
    };
  }

  /** A function with one string, under a name that none of the caller's tools has. */
  private own(name: string, field: string, description: string): ToolInfo {
    if (this.tools.some((tool) => tool.name === name)) return this.own(`${name}_`, field, description);
    const inputSchema = { type: 'object', properties: { [field]: { type: 'string' } }, required: [field] };
    return { kind: 'tool', name, description, inputSchema, effect: 'read', slow: false, builtin: true };
  }
}

export function shorten(message: Message, maxLength: number): Message {
  const { content } = message;
  if (typeof content !== 'string' || content.length <= maxLength) return message;
  const note = `\n[${content.length - maxLength} more characters are left out.]`;
  return { ...message, content: content.slice(0, maxLength).replace(/[\ud800-\udbff]$/, '') + note };
}

function inputOf({ inputText = '' }: ModelCall): JsonObject {
  try {
    const input = decodeJson(inputText.trim() || '{}', MAX_INPUT_DEPTH);
    if (isObject(input)) return input;
  } catch {
    // The model is told, below.
  }
  throw new TercetError('malformed_json', 'The arguments must be a JSON object.');
}

function textIn(input: JsonObject, field: string): string {
  const text = input[field];
  if (typeof text === 'string' && text.trim()) return text;
  throw new TercetError('invalid_input', `"${field}" must be some text.`);
}

const declarations = new WeakMap<ToolInfo, OpenAI.ChatCompletionTool[]>();

/** To the model, a sensitive field is only a way to have the caller asked for it. */
function declare(tool: ToolInfo): OpenAI.ChatCompletionTool[] {
  let declared = declarations.get(tool);
  if (!declared) {
    const properties = { ...propertiesOf(tool.inputSchema) };
    for (const field of sensitiveFieldsOf(tool).keys())
      properties[field] = {
        type: 'boolean',
        description: 'Private. Give true, and the user is asked for it directly.',
      };
    declared = openai.declare([
      { ...tool, inputSchema: { ...tool.inputSchema, properties } },
    ]) as OpenAI.ChatCompletionTool[];
    declarations.set(tool, declared);
  }
  return declared;
}

/** The model's input, with the caller's own values in the sensitive fields that it wants or the tool requires. */
async function withSensitiveFields(input: JsonObject, tool: ToolInfo, ctx: ToolContext): Promise<JsonObject> {
  const fields = sensitiveFieldsOf(tool);
  const { required, $defs, definitions } = tool.inputSchema;
  const wanted = [...fields.keys()].filter(
    (field) => input[field] || (Array.isArray(required) && required.includes(field)),
  );
  const rest = Object.fromEntries(Object.entries(input).filter(([field]) => !fields.has(field)));
  if (wanted.length === 0) return rest;

  const properties = Object.fromEntries(wanted.map((field) => [field, fields.get(field)]));
  const answer = await ctx.ask('private', {
    message: `"${tool.name}" needs: ${wanted.join(', ')}. The model does not see your answer.`,
    schema: {
      type: 'object',
      properties,
      required: wanted,
      additionalProperties: false,
      ...($defs && { $defs }),
      ...(definitions && { definitions }),
    },
  });
  return { ...rest, ...answer };
}

/** The fields of a tool's input that are `sensitive`, or hold something that is. */
function sensitiveFieldsOf({ inputSchema: root }: ToolInfo): Map<string, Json | undefined> {
  const branches = [root.allOf, root.anyOf, root.oneOf].flat().filter(isObject);
  const fields = [root, ...branches].flatMap((form) => Object.entries(propertiesOf(dereference(form, root))));
  return new Map(
    fields.filter(([, schema]) => root.sensitive || (isObject(schema) && holdsSensitive(schema, root))),
  );
}
