import type { IncomingHttpHeaders } from 'node:http';
import { z } from 'zod';
import { compiled, isObject, type JsonObject } from 'tercet/shell';
import { capabilities, implementation, logLevel, requestId } from '../envelope.js';
import { isLegacy, META, MODERN, versionIn } from '../protocol.js';

const absent = z.never().optional();

const common = { progressToken: requestId.optional(), [META.relatedTask]: absent };

const legacyMeta = z.object({ ...common, [META.version]: absent }).optional();

const modernMeta = z.object({
  ...common,
  [META.version]: z.literal(MODERN),
  [META.capabilities]: capabilities,
  [META.clientInfo]: implementation.optional(),
  [META.logLevel]: logLevel.optional(),
});

const envelope = z.strictObject({
  jsonrpc: z.literal('2.0'),
  id: requestId.optional(),
  method: z.string(),
  params: z.object({ task: absent }).optional(),
});

const fits = (schema: z.ZodType, value: unknown) => z.validate(compiled(schema), value);

/** The parameter that `Mcp-Name` repeats. */
const NAMED_BY = new Map([
  ['tools/call', 'name'],
  ['prompts/get', 'name'],
  ['resources/read', 'uri'],
  ['tasks/get', 'taskId'],
  ['tasks/update', 'taskId'],
  ['tasks/cancel', 'taskId'],
]);

export function nameIn({ method, params }: JsonObject): unknown {
  const field = typeof method === 'string' ? NAMED_BY.get(method) : undefined;
  return field && isObject(params) ? params[field] : undefined;
}

/**
 * The era of a message whose envelope and headers are beyond doubt. It never refuses: the rules for what is
 * wrong, and for which fault is reported first, are the SDK's, so whatever is unusual goes there.
 */
export function plainEra(
  message: JsonObject,
  headers?: IncomingHttpHeaders,
): 'legacy' | 'modern' | undefined {
  if (!fits(envelope, message)) return undefined;
  const meta = (message.params as JsonObject | undefined)?._meta;
  const version = versionIn(headers);

  if (!isObject(meta) || meta[META.version] === undefined) {
    return (version === undefined || isLegacy(version)) && fits(legacyMeta, meta) ? 'legacy' : undefined;
  }
  if (!fits(modernMeta, meta)) return undefined;
  if (!headers) return 'modern';
  const name = headers['mcp-name'];
  const agrees = version === MODERN && headers['mcp-method'] === message.method && name === nameIn(message);
  return agrees && !name?.includes('=?') ? 'modern' : undefined;
}
