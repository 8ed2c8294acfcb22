import { asText, mediaIn, objectOf, objectsIn, partsOf, textOf, type Answer, type Format } from './format.js';
import { geminiSchema } from './gemini-schema.js';
import { parametersOf } from './parameters.js';

/* https://ai.google.dev/gemini-api/docs/function-calling */

const FIELD_NAME = /^[A-Za-z_]\w{0,63}$/;
const MEDIA = ['image/png', 'image/jpeg', 'image/webp', 'application/pdf'];

/** A function's name must start with a letter or an underscore. No tool's has a dot, so this is never mistaken. */
const PREFIX = '_.';

export const gemini: Format = {
  takes: 'a response, the content of its candidate, the parts of that, or its functionCalls',
  fieldName: FIELD_NAME,
  declare(tools) {
    const functionDeclarations = tools.map(({ name, description, inputSchema }) => ({
      name: /^[A-Za-z_]/.test(name) ? name : PREFIX + name,
      description,
      parametersJsonSchema: geminiSchema(parametersOf(inputSchema, FIELD_NAME)),
    }));
    return tools.length > 0 ? [{ functionDeclarations }] : [];
  },
  toolOf: (name) => (name.startsWith(PREFIX) ? name.slice(PREFIX.length) : name),
  callsIn(body) {
    const [candidate] = objectsIn(objectOf(body).candidates) ?? [];
    const parts = objectsIn(candidate ? (objectOf(candidate.content).parts ?? []) : objectOf(body).parts);
    return (objectsIn(body) ?? parts)?.flatMap((part) => {
      // The Python SDK writes its fields in snake case.
      const call =
        part.functionCall ?? part.function_call ?? ('name' in part && !('type' in part) ? part : null);
      const { id, name, args } = objectOf(call);
      return call === null ? [] : { id, name, input: args };
    });
  },
  messagesFor: (answers) => [
    { role: 'user', parts: answers.map((answer) => ({ functionResponse: responseOf(answer) })) },
  ],
};

function responseOf(answer: Answer): object {
  const { call, result, error } = answer;
  const head = { id: textOf(call.id) || undefined, name: textOf(call.name) };
  if (error) return { ...head, response: { error: { code: error.code, message: error.message } } };
  if (result.parts.length === 0) return { ...head, response: { output: result.value ?? null } };

  const parts = partsOf(answer);
  const texts = parts.filter((part) => !mediaIn(part, MEDIA)).map(asText);
  const media = parts
    .flatMap((part) => mediaIn(part, MEDIA) ?? [])
    .map(({ mediaType, data }) => ({ inlineData: { mimeType: mediaType, data } }));
  return { ...head, response: { output: texts.join('\n') }, parts: media.length > 0 ? media : undefined };
}
