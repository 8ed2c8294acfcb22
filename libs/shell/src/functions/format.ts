import { isObject, type Json, type JsonObject, type Part, type ToolInfo, type ToolResult } from '#core';

/** One call in a model's turn. It is not validated here, since an invalid call must get a result too. */
export interface ModelCall {
  readonly id: Json | undefined;
  readonly name: Json | undefined;
  readonly input?: Json;
  /** In place of `input`, where the vendor sends the model's own text. */
  readonly inputText?: string;
}

/** A model's call, with its result or its error. */
export type CallResult = { readonly call: ModelCall } & (
  | { readonly result: Pick<ToolResult, 'value' | 'text' | 'parts'>; readonly error?: undefined }
  | { readonly error: { readonly code: string; readonly message: string }; readonly result?: undefined }
);

/** How one vendor's API declares tools, calls them and takes their results. */
export interface VendorFormat {
  /** Describes what `parseCalls` accepts, for the error message. */
  readonly expectedBody: string;
  /** The value of `tools` in a request to the model. */
  declare(tools: readonly ToolInfo[]): object[];
  /** Returns nothing if the body is not a turn of this vendor's model. */
  parseCalls(body: Json): ModelCall[] | undefined;
  /** The messages to append to the conversation with the model. */
  toMessages(results: readonly CallResult[]): object[];
  /** The tool that a declared name stands for, where the two can differ. */
  toolNameOf?(name: string): string;
  /** Matches the names that the vendor allows for an input's fields, if it does not allow all. */
  readonly fieldName?: RegExp;
}

export function asObject(value: Json | undefined): JsonObject {
  return isObject(value) ? value : {};
}

/** The items of an array, with an empty object for each that is not an object. Returns nothing for a non-array. */
export function asObjects(list: Json | undefined): JsonObject[] | undefined {
  return Array.isArray(list) ? list.map(asObject) : undefined;
}

export function asString(value: Json | undefined): string {
  return typeof value === 'string' ? value : '';
}

/** The parts to show a model. The list is never empty, and has no empty text, which some APIs refuse. */
export function partsOf({ result, error }: CallResult): Part[] {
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

/** For a model that cannot take the part's media type. Base64 would fill its context and tell it nothing. */
export function partAsText(part: Part): string {
  if ('text' in part) return part.text;
  if (part.type === 'link') return [part.name, part.uri, part.description].filter(Boolean).join('\n');
  const name = part.type === 'file' && part.name ? `${part.name}, ` : '';
  return `[Not shown: ${name}${part.mediaType}, ${Buffer.byteLength(part.data, 'base64')} bytes]`;
}
