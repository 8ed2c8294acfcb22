import type { Json, Part, ToolInfo } from '#core';
import {
  partAsText,
  mediaIn,
  asObject,
  asObjects,
  partsOf,
  asString,
  type VendorFormat,
  type ModelCall,
} from './format.js';
import { parametersOf } from './parameters.js';

/* https://platform.openai.com/docs/guides/function-calling */

const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/webp', 'image/gif'];

function functionOf({ name, description, inputSchema }: ToolInfo) {
  return { name, description, parameters: parametersOf(inputSchema) };
}

function callOf(id: Json | undefined, fn: Json | undefined): ModelCall {
  const { name, arguments: given } = asObject(fn);
  return typeof given === 'string' ? { id, name, inputText: given } : { id, name, input: given };
}

export const openAiChat: VendorFormat = {
  expectedBody: 'a chat completion, its message, or the tool_calls of that',
  declare: (tools) => tools.map((tool) => ({ type: 'function', function: functionOf(tool) })),
  parseCalls(body) {
    const message = asObject(asObjects(asObject(body).choices)?.[0]?.message ?? body);
    const calls =
      asObjects(body) ?? asObjects(message.tool_calls ?? (message.role === 'assistant' ? [] : null));
    return calls?.map((call) => callOf(call.id, call.function ?? call.custom));
  },
  toMessages: (results) =>
    results.map((callResult) => ({
      role: 'tool',
      tool_call_id: asString(callResult.call.id),
      content: partsOf(callResult).map(partAsText).join('\n'),
    })),
};

export const openAiResponses: VendorFormat = {
  expectedBody: 'a response, or its output',
  // Strict mode would make every field required, and it is this API's default.
  declare: (tools) => tools.map((tool) => ({ type: 'function', ...functionOf(tool), strict: false })),
  parseCalls: (body) =>
    (asObjects(body) ?? asObjects(asObject(body).output))
      ?.filter(({ type }) => type === 'function_call')
      .map((item) => callOf(item.call_id, item)),
  toMessages: (results) =>
    results.map((callResult) => {
      const items = partsOf(callResult).map(itemOf);
      const texts = items.flatMap(({ text }) => text ?? []);
      const output = texts.length === items.length ? texts.join('\n') : items;
      return { type: 'function_call_output', call_id: asString(callResult.call.id), output };
    }),
};

function itemOf(part: Part) {
  const media = mediaIn(part, [...IMAGE_TYPES, 'application/pdf']);
  if (!media) return { type: 'input_text', text: partAsText(part) };
  const url = `data:${media.mediaType};base64,${media.data}`;
  if (IMAGE_TYPES.includes(media.mediaType)) return { type: 'input_image', image_url: url };
  return {
    type: 'input_file',
    filename: ('name' in media ? media.name : undefined) ?? 'result.pdf',
    file_data: url,
  };
}
