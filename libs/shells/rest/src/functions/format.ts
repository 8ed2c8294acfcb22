import {
  isObject,
  type Json,
  type JsonObject,
  type Part,
  type ToolInfo,
  type ToolResult,
} from 'tercet/shell';

/** One call in a model's turn. Nothing in it has been checked: a bad one still gets a message of its own. */
export interface ModelCall {
  readonly id: Json | undefined;
  readonly name: Json | undefined;
  readonly input?: Json;
  /** In place of `input`, where the vendor sends the model's own text. */
  readonly inputText?: string;
}

export type Answer = { readonly call: ModelCall } & (
  | { readonly result: Pick<ToolResult, 'value' | 'text' | 'parts'>; readonly error?: undefined }
  | { readonly error: { readonly code: string; readonly message: string }; readonly result?: undefined }
);

/** How one vendor's API declares tools, calls them and takes their results. */
export interface Format {
  /** What `callsIn` reads, for the message that refuses anything else. */
  readonly takes: string;
  /** The value of `tools` in a request to the model. */
  declare(tools: readonly ToolInfo[]): object[];
  /** Nothing if the body is not a turn of this vendor's model. */
  callsIn(body: Json): ModelCall[] | undefined;
  /** What to append to the conversation. */
  messagesFor(answers: readonly Answer[]): object[];
  /** The tool that a declared name stands for, where the two can differ. */
  toolOf?(name: string): string;
  /** Matches the names that the vendor allows for an input's fields, if it does not allow all. */
  readonly fieldName?: RegExp;
}

export function objectOf(value: Json | undefined): JsonObject {
  return isObject(value) ? value : {};
}

/** The members of a list, with an empty object for any that is not one. Nothing if it is no list. */
export function objectsIn(list: Json | undefined): JsonObject[] | undefined {
  return Array.isArray(list) ? list.map(objectOf) : undefined;
}

export function textOf(value: Json | undefined): string {
  return typeof value === 'string' ? value : '';
}

/** All that a model should see of an answer. Never empty, and with no empty text, which some APIs refuse. */
export function partsOf({ result, error }: Answer): Part[] {
  if (error) return [{ type: 'text', text: `Error (${error.code}): ${error.message}` }];
  const hasText = result.parts.some(({ type }) => type === 'text');
  const all: Part[] = [{ type: 'text', text: hasText ? '' : (result.text ?? '') }, ...result.parts];
  const parts = all.filter((part) => part.type !== 'text' || part.text.trim() !== '');
  return parts.length > 0 ? parts : [{ type: 'text', text: 'Done, with no output.' }];
}

/** The part if it is bytes of one of these media types. */
export function mediaIn(part: Part, types: readonly string[]) {
  return 'data' in part && types.includes(part.mediaType) ? part : undefined;
}

/** A part for a model that can only read it. Base64 would fill its context and tell it nothing. */
export function asText(part: Part): string {
  if ('text' in part) return part.text;
  if (part.type === 'link') return [part.name, part.uri, part.description].filter(Boolean).join('\n');
  const name = part.type === 'file' && part.name ? `${part.name}, ` : '';
  return `[Not shown: ${name}${part.mediaType}, ${Buffer.byteLength(part.data, 'base64')} bytes]`;
}
