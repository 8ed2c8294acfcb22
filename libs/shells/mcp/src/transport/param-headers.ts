import type { IncomingHttpHeaders } from 'node:http';
import { isObject, type Json, type JsonObject, type JsonSchema, type ToolInfo } from 'tercet/shell';
import { fieldsOf } from '../catalog/fields.js';
import { CODES, McpError } from '../protocol.js';

interface Mirrored {
  readonly header: string;
  readonly path: readonly string[];
}

const mirroredIn = new WeakMap<ToolInfo, readonly Mirrored[]>();

const WRAPPED = /^=\?base64\?(.*)\?=$/;

/**
 * A field marked `x-mcp-header` is repeated in a header, for proxies to route by. They must not be told
 * one thing and the tool another. The SDK checks this only for tools that are registered with it.
 * @throws McpError
 */
export function checkParamHeaders(
  tool: ToolInfo,
  input: JsonObject | undefined,
  headers: IncomingHttpHeaders,
): void {
  let mirrored = mirroredIn.get(tool);
  if (!mirrored) mirroredIn.set(tool, (mirrored = find(tool.inputSchema, [])));
  for (const { header, path } of mirrored) {
    const value =
      path.reduce<Json | undefined>((holder, key) => (isObject(holder) ? holder[key] : undefined), input) ??
      undefined;
    if (agree(headers[header.toLowerCase()] as string | undefined, value)) continue;
    throw new McpError(
      CODES.headerMismatch,
      `The header ${header} must repeat the argument "${path.join('.')}".`,
    );
  }
}

function find(schema: JsonSchema, path: readonly string[]): Mirrored[] {
  return fieldsOf(schema).flatMap(([key, field]) => {
    const name = field['x-mcp-header'];
    return typeof name === 'string'
      ? { header: `Mcp-Param-${name}`, path: [...path, key] }
      : find(field, [...path, key]);
  });
}

function agree(header: string | undefined, value: Json | undefined): boolean {
  if (header === undefined || value === undefined) return header === value;
  if (typeof value === 'number') return /^-?\d+(?:\.\d+)?$/.test(header) && Number(header) === value;
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  const wrapped = WRAPPED.exec(header)?.[1];
  return wrapped === undefined ? header === text : wrapped === Buffer.from(text).toString('base64');
}
