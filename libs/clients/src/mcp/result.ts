import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { describeIssues, encodeJson, isObject, issuesOf, listOf, objectsOf, ToolError } from '#core';
import type { Json, JsonObject, Part } from '#core';
import { malformedAnswer } from '../errors.js';
import { tryParseJson } from '../http.js';
import { withJson, type Done } from '../tasks/status.js';

/* Reads an MCP result as a value and parts, which every protocol can carry, and the rest, which only MCP can. */

// These are not the SDK's schemas, which refuse the `null` that many servers send for an absent field.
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

const knownBlock = z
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

/** A block that cannot be read is passed on as its JSON, since refusing it would lose the whole result. */
const block = z
  .unknown()
  .transform((given): Part => knownBlock.safeParse(given).data ?? { type: 'text', text: encodeJson(given) });

const toolResult = z.object({ content: z.array(block).nullable() });
const resourceResult = z.object({ contents: z.array(contents) });
const promptResult = z.object({
  messages: z.array(z.object({ role: z.enum(['user', 'assistant']), content: block })),
});

/** The members of a result and of what it holds that a value and parts have no place for. */
const EXTRA_MEMBERS = new Set(['_meta', 'annotations', 'icons', 'title', 'size']);
/** The members that hold blocks, which may have those. */
const NESTING_MEMBERS = new Set(['content', 'contents', 'messages', 'resource']);
/** These describe one hop, such as the server's name or the task that a result belongs to. */
const HOP_META = /^io\.modelcontextprotocol\/(?:serverInfo|related-task)$/;

/**
 * The result of `tools/call`, `resources/read` or `prompts/get`.
 * @throws ToolError if it says that the tool failed.
 */
export function statusOfResult(method: string, result: JsonObject): Done {
  const members = extrasIn(result);
  if (method === 'resources/read') return done({ parts: read(resourceResult, result).contents }, members);
  if (method === 'prompts/get') {
    const description = optional.safeParse(result.description).data;
    return done({ value: read(promptResult, result).messages }, { ...members, description });
  }

  const value = result.structuredContent ?? undefined;
  const text = result.isError ? undefined : onlyText(result.content);
  if (text !== undefined && value === undefined) return done({ value: text }, members);
  if (text !== undefined && value !== undefined) {
    // Servers repeat structured content as text. Only an MCP client gets both, as the server wrote them.
    if (text === encodeJson(value)) return withJson(done({ value }, members), text);
    const [extras] = objectsOf(members?.content);
    if (repeats(text, value)) return done({ value }, { ...members, content: [{ ...extras, text }] });
  }

  const parts = (value !== undefined && !result.content ? [] : read(toolResult, result).content) ?? [];
  if (!result.isError) return done({ value, parts }, members);
  const message = describeFailure(parts, value) || 'The tool failed, and did not say why.';
  const blocks = listOf(result.content).filter((_block, at) => 'data' in (parts[at] ?? {}));
  throw new ToolError(message, { mcp: () => ({ _meta: members?._meta, content: blocks }) });
}

/** Other protocols get only an error's message, so its links and its structured content go into that. */
function describeFailure(parts: readonly Part[], value: Json | undefined): string {
  const texts = parts.flatMap((part) => (part.type === 'link' ? part.uri : 'text' in part ? part.text : []));
  if (value !== undefined && !texts.some((text) => repeats(text, value))) texts.push(encodeJson(value));
  return texts.join('\n');
}

function done({ value, parts }: Pick<Done, 'value' | 'parts'>, members: JsonObject | undefined): Done {
  return { state: 'done', value, parts, mcp: members && { members: encodeJson(members) } };
}

/** A copy with only the extra members, each in its place, or nothing if there are none. */
function extrasIn(given: Json | undefined): JsonObject | undefined {
  if (!isObject(given)) return undefined;
  let extras: JsonObject | undefined;
  for (const key in given) {
    const extra = extraAt(key, given[key] ?? undefined);
    if (extra !== undefined) (extras ??= {})[key] = extra;
  }
  return extras;
}

function extraAt(key: string, value: Json | undefined): Json | undefined {
  if (key === '_meta') {
    const kept = Object.entries(isObject(value) ? value : {}).filter(([name]) => !HOP_META.test(name));
    return kept.length > 0 ? Object.fromEntries(kept) : undefined;
  }
  if (EXTRA_MEMBERS.has(key)) return value;
  if (!NESTING_MEMBERS.has(key)) return undefined;
  if (!Array.isArray(value)) return extrasIn(value);
  const items = value.map(extrasIn);
  return items.some(Boolean) ? items.map((item) => item ?? {}) : undefined;
}

function onlyText(content: Json | undefined): string | undefined {
  const only = Array.isArray(content) && content.length === 1 ? content[0] : undefined;
  return isObject(only) && only.type === 'text' && typeof only.text === 'string' ? only.text : undefined;
}

function read<T>(schema: z.ZodType<T>, result: JsonObject): T {
  const parsed = schema.safeParse(result);
  if (parsed.success) return parsed.data;
  const issues = issuesOf(parsed.error, 3);
  throw malformedAnswer(`a valid MCP result (${describeIssues(issues)})`);
}

/** Whether the text is the structured content, or its one field. */
function repeats(text: string, value: Json): boolean {
  if (isObject(value) && isDeepStrictEqual(Object.values(value), [text])) return text !== '';
  return /^[{[]/.test(text) && isDeepStrictEqual(tryParseJson(text), value);
}
