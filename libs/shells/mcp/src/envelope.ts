import { z } from 'zod';
import { boundedList, boundedRecord, jsonObject, type Question } from 'tercet/shell';
import { LOG_LEVELS, META } from './protocol.js';

export const requestId = z.union([z.string(), z.int()]);

export const logLevel = z.enum(LOG_LEVELS);

const flag = jsonObject.optional();

export const capabilities = z.object({
  elicitation: z
    .object({ form: z.object({ applyDefaults: z.boolean().optional() }).optional(), url: flag })
    .optional(),
  sampling: z.object({ context: flag, tools: flag }).optional(),
  roots: z.object({ listChanged: z.boolean().optional() }).optional(),
  extensions: boundedRecord(jsonObject).optional(),
  experimental: boundedRecord(jsonObject).optional(),
});

const text = z.string().optional();

export const implementation = z.object({
  name: z.string(),
  version: z.string(),
  title: text,
  description: text,
  websiteUrl: text,
  icons: boundedList(
    z.object({
      src: z.string(),
      mimeType: text,
      sizes: boundedList(z.string()).optional(),
      theme: z.enum(['light', 'dark']).optional(),
    }),
  ).optional(),
});

export type Capabilities = z.output<typeof capabilities>;

/** A request's `_meta`, once it has been checked. Only a 2026 request has the keys under MCP's own prefix. */
export interface Meta {
  readonly progressToken?: string | number;
  readonly traceparent?: unknown;
  readonly [META.idempotencyKey]?: unknown;
  readonly [META.version]?: string;
  readonly [META.capabilities]?: Capabilities;
  readonly [META.logLevel]?: z.output<typeof logLevel>;
}

/** A JSON-RPC request whose envelope has been checked. Its parameters have not. */
export interface Request {
  readonly id: string | number;
  readonly method: string;
  readonly params?: { readonly _meta?: Meta };
}

export type Ability = Question['kind'];

/** The kinds of question that a client can answer. An `elicitation` that names no mode means forms. */
export function abilitiesOf({ elicitation, sampling, roots }: Capabilities = {}): Ability[] {
  const abilities: Ability[] = [];
  if (elicitation && (elicitation.form ?? !elicitation.url)) abilities.push('form');
  if (sampling) abilities.push('sampling');
  if (roots) abilities.push('roots');
  return abilities;
}
