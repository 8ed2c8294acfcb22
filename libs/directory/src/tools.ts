import { defineTool, ForwardedInput, toEntry, ToolDefinition, type Entry, type Rule } from '#core';
import { cancelProxiedCall } from '#clients';
import type { Agent } from './agent.js';
import type { Directory } from './directory.js';
import {
  discovery,
  discoveryResult,
  invocation,
  invocationResult,
  lease,
  agentRef,
  registration,
} from './operations.js';
import type { DirectorySettings } from './settings.js';

/** How the ANP shell tells these from a user's own tools, which may have their names where there is no directory. */
const TRAITS = { directory: true };

/** The directory's operations as ordinary tools, so that the pipeline's limits, metrics, audit and tasks all apply. */
export function directoryTools(directory: () => Directory): Entry[] {
  const definitions = [
    defineTool(
      {
        name: 'register',
        description:
          'List an agent in this directory, or replace your entry for it: declare it, or give only a url.',
        effect: 'idempotent',
        input: registration,
        output: lease,
      },
      async (given, { caller }) => leaseOf(await directory().register(given, caller)),
    ),
    defineTool(
      {
        name: 'heartbeat',
        description: 'Renew the lease of an agent that you registered.',
        effect: 'idempotent',
        input: agentRef,
        output: lease,
      },
      async ({ agentId }, { caller }) => leaseOf(await directory().registryOf(caller).renew(agentId, caller)),
    ),
    defineTool(
      {
        name: 'deregister',
        description: 'Remove an agent that you registered.',
        effect: 'idempotent',
        input: agentRef,
        output: agentRef,
      },
      ({ agentId }, { caller }) =>
        directory()
          .registryOf(caller)
          .remove(agentId, caller)
          .then(() => ({ agentId })),
    ),
    defineTool(
      {
        name: 'discover',
        description:
          'Find other agents that can do a job. Each result is one action of one agent, with the schema of its input. ' +
          'To use one, call invoke with its agentId and action.',
        effect: 'read',
        input: discovery,
        output: discoveryResult,
      },
      (given, { caller }) => directory().discover(given, caller),
    ),
    defineTool(
      {
        name: 'invoke',
        description:
          'Hand work to an agent that discover found, and get its result. ' +
          'If the agent is slow, asks a question or needs an approval, the answer is a task.',
        resumable: true,
        input: invocation,
        output: invocationResult,
        onAbandon: (steps, call) => cancelProxiedCall(steps, directory().agentClient, call),
      },
      (given, ctx) => directory().invoke(given, ctx),
    ),
  ];
  // Their only open fields are an agent's input and an agent's schemas, and both may hold any number.
  return definitions.map(({ options, handler }) => {
    const input = options.input && new ForwardedInput(options.input);
    return toEntry(new ToolDefinition({ ...options, input }, handler, { kind: 'tool', traits: TRAITS }));
  });
}

/** The whitelist for those tools. With no settings there are no rules, and so the directory is closed. */
export function directoryRules({ registrants, readers, invoke, via, rateLimit }: DirectorySettings): Rule[] {
  const rules = [
    { tools: ['register', 'heartbeat', 'deregister'], to: registrants, via: ['anp'], rateLimit },
    { tools: ['discover'], to: readers, via, rateLimit },
    ...invoke.map((rule) => ({ tools: ['invoke'], to: rule.to, via, rateLimit: rule.rateLimit })),
  ];
  return rules
    .filter(({ to }) => to.length > 0)
    .map((rule) => ({ ...rule, advertise: rule.to.includes('anyone') }));
}

function leaseOf({ agentId, ttl, expiresAt, capabilities }: Agent) {
  return { agentId, ttl, expiresAt, actions: capabilities.map(({ action }) => action) };
}
