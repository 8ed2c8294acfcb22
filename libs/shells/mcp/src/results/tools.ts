import type { CallToolResult, ToolAnnotations } from '@modelcontextprotocol/server';
import { encodeJson, HANDLE_SCHEMA, nestSchema } from 'tercet/shell';
import type { Failure, JsonSchema, TercetError, ToolInfo, ToolResult } from 'tercet/shell';
import { ChunkedResult, decodeResult, type Result } from '../method.js';
import { META } from '../protocol.js';
import { withoutAmbiguousRules } from './ambiguous-rules.js';
import { toContentBlock, withExtras, withMembers } from './content.js';

/** Where a mounted tool's value goes if it does not fit the tool's output schema, which a client would hold it to. */
const UNVALIDATED = 'unvalidated_result';
const UNVALIDATED_SCHEMA = { type: 'object', required: [UNVALIDATED] };

/** Up to this length, joining a result's chunks costs less than sending them one by one. */
const MAX_JOINED_LENGTH = 16_384;

/** A tool as `tools/list` has it. */
export function describeTool(tool: ToolInfo): object {
  const { name, title, description, inputSchema, outputSchema, effect, mounted } = tool;
  const own = {
    name,
    title,
    description,
    inputSchema,
    outputSchema:
      outputSchema && withOtherResults(mounted ? outputSchema : withoutAmbiguousRules(outputSchema), tool),
    annotations: {
      readOnlyHint: effect === 'read',
      destructiveHint: effect !== 'read',
      idempotentHint: effect !== 'write',
    } satisfies ToolAnnotations,
  };
  return withMembers(own, mounted?.members);
}

/** Any call can end in a task's handle, and clients validate the result against this schema. */
function withOtherResults(output: JsonSchema, { mounted }: ToolInfo): JsonSchema {
  const result = isWrapped(output)
    ? {
        type: 'object',
        properties: { result: nestSchema(output, '/anyOf/0/properties/result') },
        required: ['result'],
      }
    : nestSchema(output, '/anyOf/0');
  return { type: 'object', anyOf: [result, HANDLE_SCHEMA, ...(mounted ? [UNVALIDATED_SCHEMA] : [])] };
}

/** Before 2026, structured content had to be an object. Other output is wrapped in one, in both eras. */
function isWrapped(output: JsonSchema): boolean {
  return output.type !== 'object';
}

/** A `CallToolResult`. The value was encoded when the tool returned it, and is spliced in as it is. */
export function encodeResult(result: ToolResult, tool: ToolInfo | undefined, version: string): Result {
  const { json, parts, mcp } = result;
  const chunks =
    parts.length > 0 || json === undefined
      ? ['{"content":', JSON.stringify(parts.map((part) => toContentBlock(part, version)))]
      : ['{"content":[{"type":"text","text":', json.startsWith('"') ? json : JSON.stringify(json), '}]'];
  const wrapper = mcp?.missesOutput
    ? UNVALIDATED
    : tool?.outputSchema && isWrapped(tool.outputSchema) && 'result';
  if (wrapper) chunks.push(`,"structuredContent":{"${wrapper}":`, json ?? 'null', '}');
  else if (json?.startsWith('{')) chunks.push(',"structuredContent":', json);

  if (mcp?.members) return withExtras(decodeResult(new ChunkedResult(chunks)), result);
  const isLarge = chunks.some(({ length }) => length > MAX_JOINED_LENGTH);
  return isLarge ? new ChunkedResult(chunks) : `${chunks.reduce((text, chunk) => text + chunk)}}`;
}

export function structuredResult(value: object): CallToolResult {
  return { content: [{ type: 'text', text: encodeJson(value) }], structuredContent: value };
}

/** The message is for the model, and the code for a program. */
export function errorResult({
  code,
  message,
  issues,
  mcp,
}: Failure & Pick<TercetError, 'issues' | 'mcp'>): CallToolResult {
  const { _meta, content = [] } = (mcp?.() ?? {}) as Partial<CallToolResult>;
  return {
    content: [{ type: 'text', text: message }, ...content],
    isError: true,
    _meta: { ..._meta, [META.error]: { code, issues } },
  };
}
