import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { describeIssues, isObject, issuesOf, ToolError, type Json, type JsonObject, type Part } from '#core';
import type { Turn } from '../dialogue.js';
import { RemoteFault } from '../fault.js';

const text = z.string();
const optional = text.nullish().transform((given) => given ?? undefined);

const contents = z
  .union([
    z.object({ uri: text, mimeType: optional, text }),
    z.object({ uri: text, mimeType: optional, blob: text }),
  ])
  .transform(({ uri, mimeType, ...body }): Part => {
    if ('text' in body) return { type: 'file', uri, mediaType: mimeType ?? 'text/plain', text: body.text };
    return { type: 'file', uri, mediaType: mimeType ?? 'application/octet-stream', data: body.blob };
  });

const block = z
  .discriminatedUnion('type', [
    z.object({ type: z.literal('text'), text }),
    z.object({ type: z.enum(['image', 'audio']), data: text, mimeType: text }),
    z.object({ type: z.literal('resource'), resource: contents }),
    z.object({
      type: z.literal('resource_link'),
      uri: text,
      name: optional,
      description: optional,
      mimeType: optional,
    }),
  ])
  .transform((given): Part => {
    if (given.type === 'text') return given;
    if (given.type === 'resource') return given.resource;
    if (given.type !== 'resource_link')
      return { type: given.type, data: given.data, mediaType: given.mimeType };
    const { uri, name, description, mimeType } = given;
    return { type: 'link', uri, name, description, mediaType: mimeType };
  });

const toolResult = z.object({ content: z.array(block) });
const resourceResult = z.object({ contents: z.array(contents) });
const promptResult = z.object({
  messages: z.array(z.object({ role: z.enum(['user', 'assistant']), content: block })),
});

type Done = Extract<Turn<never>, { state: 'done' }>;

/**
 * The result of `tools/call`, `resources/read` or `prompts/get`.
 * @throws ToolError if it says that the tool failed.
 */
export function doneWith(method: string, result: JsonObject): Done {
  if (method === 'resources/read') return { state: 'done', parts: read(resourceResult, result).contents };
  if (method === 'prompts/get') return { state: 'done', value: read(promptResult, result).messages };

  const value = result.structuredContent ?? undefined;
  const plain = value === undefined && !result.isError ? soleText(result.content) : undefined;
  if (plain !== undefined) return { state: 'done', value: plain };

  const parts = value !== undefined && !result.content ? [] : read(toolResult, result).content;
  if (result.isError) {
    const said = parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n');
    throw new ToolError(said || 'The tool failed, and did not say why.');
  }
  return { state: 'done', value, parts: restates(soleText(result.content), value) ? undefined : parts };
}

function soleText(content: Json | undefined): string | undefined {
  const only = Array.isArray(content) && content.length === 1 ? content[0] : undefined;
  return isObject(only) && only.type === 'text' && typeof only.text === 'string' ? only.text : undefined;
}

function read<T>(schema: z.ZodType<T>, result: JsonObject): T {
  const parsed = schema.safeParse(result);
  if (parsed.success) return parsed.data;
  const issues = issuesOf(parsed.error, 3);
  throw new RemoteFault(`The answer is not a valid MCP result (${describeIssues(issues)}).`, true);
}

/** Servers repeat structured content, or its one field, as text, which our own shells do again for the callers that need it. */
function restates(said = '', value: Json | undefined): boolean {
  if (isObject(value) && isDeepStrictEqual(Object.values(value), [said])) return said !== '';
  try {
    return /^[{[]/.test(said) && isDeepStrictEqual(JSON.parse(said), value);
  } catch {
    return false;
  }
}
