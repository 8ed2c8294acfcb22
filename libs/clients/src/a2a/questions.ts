import { encodeJson, isObject, listOf, readForeignSchema, ToolError } from '#core';
import type { Json, JsonObject, JsonSchema } from '#core';
import { tryParseJson } from '../http.js';
import type { Answers, Form, Forms } from '../tasks/status.js';

/* A2A has no form for a question, so each framework has made up its own. */

/** How the open questions are answered. With none of these, it is with text. */
export interface AnswerFormat {
  /** Tercet: as `{ answers }`. */
  readonly structured?: boolean;
  /** Mastra: the one answer is the data. */
  readonly resumeData?: boolean;
  /** Google's ADK: each answer is the response to a function call. By the question's key. */
  readonly calls?: Readonly<Record<string, { readonly id: string; readonly name: string }>>;
}

interface OpenQuestions {
  readonly questions: Forms;
  readonly format: AnswerFormat;
}

/** A data part of an agent's status message. */
export interface DataPart {
  readonly data: JsonObject;
  readonly metadata?: JsonObject;
}

const ONLY_KEY = 'reply';

const oneField = (name: string, schema: Json): JsonSchema => ({
  type: 'object',
  properties: { [name]: schema },
  required: [name],
});

/** ADK's request holds the agent's own client secret, and only a response with a credential would settle it. */
export function refuseCredentialRequest(parts: readonly DataPart[]): void {
  if (parts.some((part) => isAdkCall(part) && part.data.name === 'adk_request_credential'))
    throw new ToolError('The agent asks for a credential, which a gateway does not pass on.');
}

/** @param message What the agent asked in words. */
export function readQuestions(message: string, parts: readonly DataPart[]): OpenQuestions {
  const asText = {
    questions: { [ONLY_KEY]: { message, schema: oneField('text', { type: 'string' }) } },
    format: {},
  };
  const data = parts[0]?.data ?? {};
  return tercetQuestions(data) ?? mastraQuestion(message, data) ?? adkQuestions(parts) ?? asText;
}

/** The parts of the message that gives these answers. */
export function answerParts({ structured, resumeData, calls }: AnswerFormat, answers: Answers): JsonObject[] {
  if (structured) return [{ data: { answers } }];
  if (!calls) return [resumeData ? { data: answers[ONLY_KEY] } : { text: answers[ONLY_KEY]?.text }];
  return Object.entries(calls).map(([key, call]) => ({
    data: { ...call, response: answers[key] },
    metadata: { adk_type: 'function_response' },
  }));
}

function tercetQuestions({ questions: given }: JsonObject): OpenQuestions | undefined {
  const all = Object.entries(isObject(given) ? given : {});
  const forms = all.flatMap(([key, question]) => {
    const { message, schema } = isObject(question) ? question : { message: null, schema: null };
    return typeof message === 'string' && isObject(schema) ? [[key, { message, schema }] as const] : [];
  });
  if (forms.length === 0 || forms.length < all.length) return undefined;
  return { questions: Object.fromEntries(forms), format: { structured: true } };
}

/** A tool that suspends itself has a payload of its own inside the run's. One that needs an approval has none. */
function mastraQuestion(
  message: string,
  { suspendPayload: run, resumeSchema }: JsonObject,
): OpenQuestions | undefined {
  if (!isObject(run)) return undefined;
  const schema = typeof resumeSchema === 'string' ? tryParseJson(resumeSchema) : resumeSchema;
  const isApproval = typeof run.toolName === 'string' && run.suspendPayload === undefined;
  const form = isApproval
    ? confirmation('approved', run.toolName, run.args)
    : hasFields(schema) && foreignForm(message, schema);
  return form ? { questions: { [ONLY_KEY]: form }, format: { resumeData: true } } : undefined;
}

/** ADK stops at a call of a long-running function, and takes nothing but that call's response. */
function adkQuestions(parts: readonly DataPart[]): OpenQuestions | undefined {
  const all = parts.filter(isAdkCall);
  const marked = all.filter(({ metadata }) => metadata?.adk_is_long_running);
  const questions: Record<string, Form> = {};
  const calls: Record<string, { id: string; name: string }> = {};
  for (const [at, { data }] of (marked.length > 0 ? marked : all).entries()) {
    const { id, name, args } = data;
    if (typeof id !== 'string' || typeof name !== 'string') return undefined;
    const key = at === 0 ? ONLY_KEY : `${ONLY_KEY}${at + 1}`;
    questions[key] = adkForm(name, isObject(args) ? args : {});
    calls[key] = { id, name };
  }
  return all.length > 0 ? { questions, format: { calls } } : undefined;
}

function isAdkCall({ metadata }: DataPart): boolean {
  return metadata?.adk_type === 'function_call';
}

function adkForm(name: string, args: JsonObject): Form {
  const { originalFunctionCall: call, message, response_schema: schema, options } = args;
  if (name === 'adk_request_confirmation' && isObject(call))
    return confirmation('confirmed', call.name, call.args);
  if (name === 'get_user_choice' && options)
    return { message: 'Choose one.', schema: oneField('result', { type: 'string', enum: listOf(options) }) };
  return foreignForm(
    typeof message === 'string' ? message : `The agent waits for the result of ${describeCall(name, args)}.`,
    hasFields(schema) ? schema : oneField('result', isObject(schema) ? schema : { type: 'string' }),
  );
}

/** A model may have written the schema. */
function foreignForm(message: string, schema: JsonSchema): Form {
  return { message, schema: readForeignSchema(schema, 'input') };
}

/** Neither framework says in words what it wants to run. */
function confirmation(field: string, tool: Json | undefined, input: Json | undefined): Form {
  return {
    message: `May the agent call ${describeCall(tool, input)}?`,
    schema: oneField(field, { type: 'boolean' }),
  };
}

function describeCall(tool: Json = null, input: Json = {}): string {
  return `${encodeJson(tool)} with ${encodeJson(input)}`;
}

function hasFields(schema: Json | undefined): schema is JsonObject {
  return isObject(schema) && isObject(schema.properties);
}
