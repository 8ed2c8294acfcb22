import {
  partAsText,
  mediaIn,
  asObject,
  asObjects,
  partsOf,
  asString,
  type CallResult,
  type VendorFormat,
} from './format.js';
import { geminiSchema } from './gemini-schema.js';
import { parametersOf } from './parameters.js';

/* https://ai.google.dev/gemini-api/docs/function-calling */

const FIELD_NAME = /^[A-Za-z_]\w{0,63}$/;
const MEDIA_TYPES = ['image/png', 'image/jpeg', 'image/webp', 'application/pdf'];

/** A function's name must start with a letter or an underscore. No tool's name has a dot, so this prefix is unambiguous. */
const PREFIX = '_.';

export const gemini: VendorFormat = {
  expectedBody: 'a response, the content of its candidate, the parts of that, or its functionCalls',
  fieldName: FIELD_NAME,
  declare(tools) {
    const functionDeclarations = tools.map(({ name, description, inputSchema }) => ({
      name: /^[A-Za-z_]/.test(name) ? name : PREFIX + name,
      description,
      parametersJsonSchema: geminiSchema(parametersOf(inputSchema, FIELD_NAME)),
    }));
    return tools.length > 0 ? [{ functionDeclarations }] : [];
  },
  toolNameOf: (name) => (name.startsWith(PREFIX) ? name.slice(PREFIX.length) : name),
  parseCalls(body) {
    const [candidate] = asObjects(asObject(body).candidates) ?? [];
    const parts = asObjects(candidate ? (asObject(candidate.content).parts ?? []) : asObject(body).parts);
    return (asObjects(body) ?? parts)?.flatMap((part) => {
      // The Python SDK writes its fields in snake case.
      const call =
        part.functionCall ?? part.function_call ?? ('name' in part && !('type' in part) ? part : null);
      const { id, name, args } = asObject(call);
      return call === null ? [] : { id, name, input: args };
    });
  },
  toMessages: (results) => [
    { role: 'user', parts: results.map((callResult) => ({ functionResponse: responseOf(callResult) })) },
  ],
};

function responseOf(callResult: CallResult): object {
  const { call, result, error } = callResult;
  const head = { id: asString(call.id) || undefined, name: asString(call.name) };
  if (error) return { ...head, response: { error: { code: error.code, message: error.message } } };
  if (result.parts.length === 0) {
    // Gemini reads a member called `$ref` as the name of a media part, and refuses the request if there is none.
    const output = result.text?.includes('"$ref":') ? result.text : (result.value ?? null);
    return { ...head, response: { output } };
  }

  const parts = partsOf(callResult);
  const texts = parts.filter((part) => !mediaIn(part, MEDIA_TYPES)).map(partAsText);
  const media = parts
    .flatMap((part) => mediaIn(part, MEDIA_TYPES) ?? [])
    .map(({ mediaType, data }) => ({ inlineData: { mimeType: mediaType, data } }));
  return { ...head, response: { output: texts.join('\n') }, parts: media.length > 0 ? media : undefined };
}
