import { isObject, type Json, type JsonObject, type JsonSchema } from '#core';

export const MODERN = '2026-07-28';
export const NEWEST_LEGACY = '2025-11-25';
const TASKS = 'io.modelcontextprotocol/tasks';
export const RELATED_TASK = 'io.modelcontextprotocol/related-task';

export const CLIENT_INFO = { name: 'tercet', version: '1.0.0' };

/** Forms only. Sampling would spend a caller's model, and some servers take roots in place of their own limits. */
export const CAPABILITIES = { elicitation: { form: {} } };

/** What every request carries from 2026-07-28, in place of a handshake. */
export const ENVELOPE: JsonObject = {
  'io.modelcontextprotocol/protocolVersion': MODERN,
  'io.modelcontextprotocol/clientInfo': CLIENT_INFO,
  'io.modelcontextprotocol/clientCapabilities': { ...CAPABILITIES, extensions: { [TASKS]: {} } },
};

/** Here and wherever else each call passes, `Object.assign` stands for a spread, which Node 20 is far slower to add to. */
export function withMeta(params: JsonObject, isModern: boolean, progressToken?: number): JsonObject {
  if (!isModern && progressToken === undefined) return params;
  const _meta = isModern ? Object.assign({ progressToken }, ENVELOPE) : { progressToken };
  return Object.assign({}, params, { _meta });
}

/** The headers in which a request of 2026-07-28 repeats its body, for proxies to route by. */
export function routingHeaders(
  method: string,
  params: JsonObject,
  schema?: JsonSchema,
): Record<string, string> {
  const headers: Record<string, string> = { 'mcp-protocol-version': MODERN, 'mcp-method': method };
  const name = params.name ?? params.uri ?? params.taskId;
  if (typeof name === 'string') headers['mcp-name'] = headerValue(name);
  if (schema) addParameters(headers, schema, params.arguments);
  return headers;
}

function addParameters(headers: Record<string, string>, schema: JsonSchema, value: Json | undefined): void {
  const name = schema['x-mcp-header'];
  if (value === undefined || value === null) return;
  if (typeof value !== 'object') {
    if (typeof name === 'string') headers[`mcp-param-${name}`] = headerValue(String(value));
  } else if (isObject(value) && isObject(schema.properties)) {
    for (const [key, property] of Object.entries(schema.properties))
      if (isObject(property) && Object.hasOwn(value, key)) addParameters(headers, property, value[key]);
  }
}

function headerValue(text: string): string {
  const isPlain = /^[!-~](?:[ -~]*[!-~])?$/.test(text) && !text.startsWith('=?base64?');
  return isPlain ? text : `=?base64?${Buffer.from(text).toString('base64')}?=`;
}
