import { z } from 'zod';
import { action, agentAction, anyObject, examples, httpUrl, tags } from './agent.js';
import { agentId } from './settings.js';

/* The inputs and results of the directory's tools. Unknown keys are dropped, such as those of JSON-LD. */

export const MAX_LIMIT = 100;
export const MAX_VISITED = 100;

const declaredSchema = anyObject.describe(
  'JSON Schema, or types by field: {"query": "string", "limit": "integer"}.',
);

const capability = z.object({
  action: action.describe('The JSON-RPC method, or the A2A skill.'),
  description: z.string().optional(),
  tags,
  examples: examples.describe('Requests in words, or inputs.'),
  input: declaredSchema.default({}),
  output: declaredSchema.optional(),
});

export const registration = z.object({
  agentId: agentId.optional().describe('Yours until a week after its last lease.'),
  name: z.string().min(1).max(256).optional(),
  description: z.string().optional(),
  tags,
  endpoint: httpUrl.optional().describe('Where the agent takes calls.'),
  protocol: z.enum(['jsonrpc', 'a2a']).default('jsonrpc').describe('What the endpoint speaks.'),
  capabilities: z.array(capability).min(1).max(1000).optional(),
  url: httpUrl
    .optional()
    .describe('An ANP description or an A2A card, in place of endpoint and capabilities.'),
  ttl: z.int().positive().optional().describe('Seconds until the entry disappears without a heartbeat.'),
});

export const agentRef = z.object({ agentId });

export const lease = z.object({ agentId, ttl: z.int(), expiresAt: z.string(), actions: z.array(z.string()) });

export const discovery = z.strictObject({
  action: action.optional().describe('Only this action.'),
  q: z
    .string()
    .max(256)
    .optional()
    .describe('What you need, in a few words or a sentence. The best match comes first.'),
  agentId: agentId.optional().describe('Only this agent.'),
  limit: z.int().min(1).max(MAX_LIMIT).default(20),
  cursor: z
    .string()
    .regex(/^[\w-]{1,600}$/, { error: 'expected a nextCursor' })
    .optional()
    .describe('The nextCursor of the page before.'),
  hops: z.int().min(0).optional().describe('How many directories deep to go; 0 for this one only.'),
  visited: z.array(z.string().max(2048)).max(MAX_VISITED).optional().describe('Directories not to ask.'),
});

export const discoveryResult = z.object({
  results: z.array(agentAction),
  nextCursor: z.string().optional().describe('There may be more, even if this page is short.'),
  partial: z.boolean().optional().describe('A peer directory did not answer.'),
});

export const invocation = z.strictObject({
  agentId: agentId.optional().describe('Without it, a healthy agent that offers the action is chosen.'),
  action,
  input: anyObject.default({}).describe("It must fit the action's input schema, which discover gives."),
});

export const invocationResult = z.object({ agentId, action, result: z.unknown() });

export type Registration = z.output<typeof registration>;
export type Discovery = z.output<typeof discovery>;
export type Invocation = z.output<typeof invocation>;
