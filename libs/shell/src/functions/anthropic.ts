import type { Part } from '#core';
import { partAsText, mediaIn, asObject, asObjects, partsOf, asString, type VendorFormat } from './format.js';
import { parametersOf } from './parameters.js';

/* https://docs.claude.com/en/docs/agents-and-tools/tool-use/implement-tool-use */

const FIELD_NAME = /^[\w.-]{1,64}$/;
const MEDIA_TYPES = ['image/jpeg', 'image/png', 'image/gif', 'image/webp', 'application/pdf'];

export const anthropic: VendorFormat = {
  expectedBody: 'a message, or its content',
  fieldName: FIELD_NAME,
  declare: (tools) =>
    tools.map(({ name, description, inputSchema }) => ({
      name,
      description,
      input_schema: parametersOf(inputSchema, FIELD_NAME),
    })),
  parseCalls(body) {
    const { content } = asObject(body);
    return (asObjects(body) ?? asObjects(typeof content === 'string' ? [] : content))
      ?.filter(({ type }) => type === 'tool_use')
      .map(({ id, name, input }) => ({ id, name, input }));
  },
  // The results of one turn must all be in one message.
  toMessages: (results) => [
    {
      role: 'user',
      content: results.map((callResult) => ({
        type: 'tool_result',
        tool_use_id: asString(callResult.call.id),
        content: partsOf(callResult).map(blockOf),
        is_error: callResult.error && true,
      })),
    },
  ],
};

function blockOf(part: Part): object {
  const media = mediaIn(part, MEDIA_TYPES);
  if (!media) return { type: 'text', text: partAsText(part) };
  const source = { type: 'base64', media_type: media.mediaType, data: media.data };
  return { type: media.mediaType === 'application/pdf' ? 'document' : 'image', source };
}
