import type { Part } from 'tercet/shell';
import { asText, mediaIn, objectOf, objectsIn, partsOf, textOf, type Format } from './format.js';
import { parametersOf } from './parameters.js';

/* https://docs.claude.com/en/docs/agents-and-tools/tool-use/implement-tool-use */

const FIELD_NAME = /^[\w.-]{1,64}$/;
const MEDIA = ['image/jpeg', 'image/png', 'image/gif', 'image/webp', 'application/pdf'];

export const anthropic: Format = {
  takes: 'a message, or its content',
  fieldName: FIELD_NAME,
  declare: (tools) =>
    tools.map(({ name, description, inputSchema }) => ({
      name,
      description,
      input_schema: parametersOf(inputSchema, FIELD_NAME),
    })),
  callsIn(body) {
    const { content } = objectOf(body);
    return (objectsIn(body) ?? objectsIn(typeof content === 'string' ? [] : content))
      ?.filter(({ type }) => type === 'tool_use')
      .map(({ id, name, input }) => ({ id, name, input }));
  },
  // The results of one turn must all be in one message.
  messagesFor: (answers) => [
    {
      role: 'user',
      content: answers.map((answer) => ({
        type: 'tool_result',
        tool_use_id: textOf(answer.call.id),
        content: partsOf(answer).map(blockOf),
        is_error: answer.error && true,
      })),
    },
  ],
};

function blockOf(part: Part): object {
  const media = mediaIn(part, MEDIA);
  if (!media) return { type: 'text', text: asText(part) };
  const source = { type: 'base64', media_type: media.mediaType, data: media.data };
  return { type: media.mediaType === 'application/pdf' ? 'document' : 'image', source };
}
