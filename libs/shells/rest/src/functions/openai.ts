import type { Json, Part, ToolInfo } from 'tercet/shell';
import {
  asText,
  mediaIn,
  objectOf,
  objectsIn,
  partsOf,
  textOf,
  type Format,
  type ModelCall,
} from './format.js';
import { parametersOf } from './parameters.js';

/* https://platform.openai.com/docs/guides/function-calling */

const IMAGES = ['image/png', 'image/jpeg', 'image/webp', 'image/gif'];

function functionOf({ name, description, inputSchema }: ToolInfo) {
  return { name, description, parameters: parametersOf(inputSchema) };
}

function callOf(id: Json | undefined, called: Json | undefined): ModelCall {
  const { name, arguments: given } = objectOf(called);
  return typeof given === 'string' ? { id, name, inputText: given } : { id, name, input: given };
}

export const openAiChat: Format = {
  takes: 'a chat completion, its message, or the tool_calls of that',
  declare: (tools) => tools.map((tool) => ({ type: 'function', function: functionOf(tool) })),
  callsIn(body) {
    const message = objectOf(objectsIn(objectOf(body).choices)?.[0]?.message ?? body);
    const calls =
      objectsIn(body) ?? objectsIn(message.tool_calls ?? (message.role === 'assistant' ? [] : null));
    return calls?.map((call) => callOf(call.id, call.function ?? call.custom));
  },
  messagesFor: (answers) =>
    answers.map((answer) => ({
      role: 'tool',
      tool_call_id: textOf(answer.call.id),
      content: partsOf(answer).map(asText).join('\n'),
    })),
};

export const openAiResponses: Format = {
  takes: 'a response, or its output',
  // Strict mode would make every field required, and it is this API's default.
  declare: (tools) => tools.map((tool) => ({ type: 'function', ...functionOf(tool), strict: false })),
  callsIn: (body) =>
    (objectsIn(body) ?? objectsIn(objectOf(body).output))
      ?.filter(({ type }) => type === 'function_call')
      .map((item) => callOf(item.call_id, item)),
  messagesFor: (answers) =>
    answers.map((answer) => {
      const items = partsOf(answer).map(itemOf);
      const texts = items.flatMap(({ text }) => text ?? []);
      const output = texts.length === items.length ? texts.join('\n') : items;
      return { type: 'function_call_output', call_id: textOf(answer.call.id), output };
    }),
};

function itemOf(part: Part) {
  const media = mediaIn(part, [...IMAGES, 'application/pdf']);
  if (!media) return { type: 'input_text', text: asText(part) };
  const url = `data:${media.mediaType};base64,${media.data}`;
  if (IMAGES.includes(media.mediaType)) return { type: 'input_image', image_url: url };
  return {
    type: 'input_file',
    filename: ('name' in media ? media.name : undefined) ?? 'result.pdf',
    file_data: url,
  };
}
