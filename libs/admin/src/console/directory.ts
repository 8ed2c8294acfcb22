import { z } from 'zod';
import type { Configuration } from '#config';
import { isInScope, tenantName, type Store, type TenantScope } from '#core';
import { agentId, loadDirectory, type Agent } from '#directory';

export interface DirectoryDependencies {
  readonly configuration: Configuration;
  readonly store: Store;
}

const PAGE_SIZE = 50;
const MAX_SUMMARY_LENGTH = 160;
const MAX_ACTIONS = 4;

export const agentFilter = z.strictObject({
  action: z.string().optional(),
  tenant: tenantName.optional(),
  cursor: agentId.optional(),
});

/** A page of registered agents. An entry may be very large, so each is cut down to a row. */
export async function listAgents(
  { configuration, store }: DirectoryDependencies,
  scope: TenantScope,
  { action, cursor, tenant = scope === 'all' ? undefined : scope.tenant }: z.output<typeof agentFilter>,
) {
  const settings = configuration.settings.directory;
  if (!settings) return { isOn: false, agents: [] };
  const { Registry } = await loadDirectory();
  const page = { action, after: cursor, limit: PAGE_SIZE + 1 };
  const found = isInScope(scope, { tenant }) ? await new Registry(store, settings, tenant).page(page) : [];
  const agents = found.slice(0, PAGE_SIZE).map((agent) => ({
    ...summaryOf(agent),
    description: agent.description?.slice(0, MAX_SUMMARY_LENGTH),
    actions: agent.capabilities.slice(0, MAX_ACTIONS).map(({ action }) => action),
    otherActions: Math.max(0, agent.capabilities.length - MAX_ACTIONS),
  }));
  const isOn = settings.registrants.length > 0;
  return { isOn, agents, next_cursor: found.length > PAGE_SIZE ? agents.at(-1)?.agentId : undefined };
}

export const agentQuery = z.strictObject({ agent: z.string(), tenant: tenantName.optional() });

/** One agent with all its actions, if it is still listed. Their schemas are left out, since they may be very large. */
export async function describeAgent(
  { configuration, store }: DirectoryDependencies,
  scope: TenantScope,
  { agent: id, tenant = scope === 'all' ? undefined : scope.tenant }: z.output<typeof agentQuery>,
) {
  const settings = configuration.settings.directory;
  const { Registry } = await loadDirectory();
  const agent =
    settings && isInScope(scope, { tenant }) && (await new Registry(store, settings, tenant).get(id));
  if (!agent) return {};
  const actions = agent.capabilities.map(({ action, description, endpoint }) => ({
    action,
    description,
    endpoint,
  }));
  return {
    agent: { ...summaryOf(agent), description: agent.description, protocol: agent.protocol, actions },
  };
}

function summaryOf({ agentId, name, endpoint, ttl, expiresAt, registrant }: Agent) {
  // Not the time of the lease's end, which the browser would compare with a clock of its own.
  const leaseLeftMs = Date.parse(expiresAt) - Date.now();
  return { agentId, name, endpoint, ttl, leaseLeftMs, registrant: registrant.id };
}
