import {
  encodeJson,
  isObject,
  propertiesOf,
  type Json,
  type JsonObject,
  type JsonSchema,
  type Limits,
} from 'tercet/shell';
import type { Message, Part } from '../model.js';
import { findJsonObjects } from './json-in-text.js';

/* Google's ADK adds what its other agents did since the last message: a heading, and then a part for each thing. */
const ADK_HEADING = /^For context:(?:$| below is a transcript)/;
const ADK_QUOTE = /^\[[^\]\n]+\] /;
const ADK_TRANSFER = /^\[[^\]\n]+\] (?:called tool )?`?transfer_to_agent\b/;
/** ADK for Python shows a question as a call of this function, and does not always unwrap the response. */
const ADK_QUESTION = 'mock_function_call_for_required_user_input';

/** A message's text and data parts. Objects are in reverse order, since some clients repeat earlier turns first. */
export class MessageContent {
  readonly data: readonly JsonObject[];
  private readonly texts: readonly string[];
  private parsed?: readonly JsonObject[];

  constructor(
    message: Pick<Message, 'parts'>,
    private readonly limits: Pick<Limits, 'depth'>,
  ) {
    const parts = message.parts.map(unwrapAdkAnswer);
    this.data = parts
      .map(({ data }) => data)
      .filter(isObject)
      .reverse();
    // That one agent handed the turn to another is no part of any request.
    this.texts = parts
      .map(({ text }) => text)
      .filter((text) => text !== undefined)
      .filter((text) => !ADK_TRANSFER.test(text))
      .filter((text, at, all) => !ADK_HEADING.test(text) || ADK_QUOTE.test(all[at + 1] ?? ''));
  }

  /** Absent if there is only white space. */
  get text(): string | undefined {
    const text = this.texts.join('\n');
    return /\S/.test(text) ? text : undefined;
  }

  /** The last text part that is not blank, and is not quoted from another agent. */
  get lastText(): string | undefined {
    const hasQuotes = this.texts.some((text) => ADK_HEADING.test(text));
    const isQuoted = (text: string) => hasQuotes && (ADK_HEADING.test(text) || ADK_QUOTE.test(text));
    return this.texts.findLast((text) => /\S/.test(text) && !isQuoted(text));
  }

  /** The first object that passes the test: among the data parts, and then among the JSON found in the text. */
  find(test: (object: JsonObject) => boolean): JsonObject | undefined {
    return (
      this.data.find(test) ??
      (this.parsed ??= this.texts.flatMap((text) => findJsonObjects(text, this.limits)).reverse()).find(test)
    );
  }
}

function unwrapAdkAnswer(part: Part): Part {
  const { data } = part;
  if (!isObject(data) || data.name !== ADK_QUESTION || !isObject(data.response)) return part;
  const { result = data.response } = data.response;
  return { text: typeof result === 'string' ? result : encodeJson(result) };
}

/** Whether an object has keys, and all of them are among these. */
export function hasOnlyKeysOf(object: JsonObject, known: object): boolean {
  const keys = Object.keys(object);
  return keys.length > 0 && keys.every((key) => Object.hasOwn(known, key));
}

/** The one field that a schema needs: its only required one, or else its only one. */
export function singleField(schema: JsonSchema): { name: string; types: Json[] } | undefined {
  const fields = propertiesOf(schema);
  const required = Array.isArray(schema.required) ? schema.required : [];
  const [name, ...others] = required.length > 0 ? required : Object.keys(fields);
  if (typeof name !== 'string' || others.length > 0) return undefined;
  return { name, types: typesOf(fields[name]) };
}

function typesOf(schema: Json | undefined): Json[] {
  if (!isObject(schema)) return [];
  if (schema.type !== undefined) return [schema.type].flat();
  if (Array.isArray(schema.enum)) return schema.enum.map((value) => typeof value);
  const branches = schema.anyOf ?? schema.oneOf;
  return Array.isArray(branches) ? branches.flatMap(typesOf) : [];
}

/** The name of the one string that a schema takes, if it takes one. */
export function singleStringField(schema: JsonSchema): string | undefined {
  const field = singleField(schema);
  return field?.types.includes('string') ? field.name : undefined;
}
