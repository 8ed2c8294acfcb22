import { z } from 'zod';
import { isTaskTool } from '#clients';
import type { Caller } from '#core';
import { agentId } from './settings.js';

export const action = z
  .string()
  .regex(/^[\w.:/-]{1,128}$/, { error: 'expected up to 128 letters, digits, "_", ".", ":", "/" or "-"' })
  .refine((name) => !isTaskTool(name), { error: 'the task_* tools cannot be offered through a directory' });

export const httpUrl = z.url({ protocol: /^https?$/, error: 'expected an http or https URL' }).max(2048);

export const anyObject = z.record(z.string(), z.unknown());

export const tags = z.array(z.string()).optional();
export const examples = z.array(z.union([z.string(), anyObject])).optional();

/** Where and how to call an agent. */
export const route = z.object({
  endpoint: httpUrl,
  protocol: z.enum(['jsonrpc', 'a2a']),
  a2a: z
    .object({ protocolBinding: z.string(), protocolVersion: z.string(), tenant: z.string().optional() })
    .optional(),
});

/** One action of one agent: what discovery finds, and what a call is forwarded to. */
export const agentAction = z.object({
  agentId,
  name: z.string(),
  registeredBy: z.string().optional().describe('The DID that registered the agent, if a DID did.'),
  action,
  description: z.string().optional(),
  tags,
  examples,
  ...route.shape,
  input: anyObject,
  output: anyObject.optional(),
  expiresAt: z.string(),
});

export type Route = z.output<typeof route>;
export type AgentAction = z.output<typeof agentAction>;

export interface Capability extends Pick<
  AgentAction,
  'action' | 'description' | 'tags' | 'examples' | 'input' | 'output'
> {
  /** Where it differs from the agent's. */
  readonly endpoint?: string;
}

/** What a registrant says of an agent, or what its description does. */
export interface AgentProfile extends Route {
  readonly name: string;
  readonly description?: string;
  readonly tags?: readonly string[];
  readonly capabilities: readonly Capability[];
}

/** An entry of the directory, with its capabilities in the order of their actions. */
export interface Agent extends AgentProfile {
  readonly agentId: string;
  readonly registrant: Caller;
  /** In seconds. */
  readonly ttl: number;
  readonly expiresAt: string;
  /** When it was last registered, by the store's clock. A heartbeat keeps it. Release 0.1.0 did not store it. */
  readonly changedAt?: number;
}

export function agentActionOf(agent: Agent, capability: Capability): AgentAction {
  const { agentId, name, registrant, protocol, a2a, expiresAt } = agent;
  const { endpoint = agent.endpoint, description = agent.description, ...rest } = capability;
  const registeredBy = registrant.id.startsWith('did:') ? registrant.id : undefined;
  return { agentId, name, registeredBy, ...rest, description, endpoint, protocol, a2a, expiresAt };
}

/** Every directory lists actions in this order, so one cursor serves them all. */
export function positionOf({ agentId, action }: Pick<AgentAction, 'agentId' | 'action'>): string {
  return `${agentId} ${action}`;
}

/** The position that follows all of an agent's actions, and precedes the next agent's. */
export function endOf(agentId: string): string {
  return `${agentId} ~`;
}
