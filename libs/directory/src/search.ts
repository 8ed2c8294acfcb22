import { endOf, agentActionOf, positionOf, type Agent, type AgentAction } from './agent.js';
import { INDEX, type Registry } from './registry.js';

export interface Query {
  readonly action?: string;
  /** Words to rank by. Without them, actions are in the order of their positions. */
  readonly q?: string;
  readonly agentId?: string;
  /** The position that the page starts after. */
  readonly after?: string;
  readonly limit: number;
}

/** Actions in order. `next` is the position that the next page starts after, unless this is the last page. */
export interface Page {
  readonly results: readonly AgentAction[];
  readonly next?: string;
}

/** Lists this directory's own entries in order, for a query without words. */
export async function search(registry: Registry, query: Query): Promise<Page> {
  const { action, after = '', limit } = query;
  const results: AgentAction[] = [];
  for await (const agents of candidates(registry, query)) {
    for (const agent of agents) {
      for (const capability of agent.capabilities) {
        if (action !== undefined && capability.action !== action) continue;
        if (positionOf({ agentId: agent.agentId, action: capability.action }) <= after) continue;
        const last = results[limit - 1];
        if (last) return { results, next: positionOf(last) };
        results.push(agentActionOf(agent, capability));
      }
    }
  }
  return { results };
}

async function* candidates(registry: Registry, query: Query): AsyncGenerator<Agent[]> {
  const { action, agentId, limit } = query;
  if (agentId !== undefined) {
    const agent = await registry.get(agentId);
    yield agent ? [agent] : [];
    return;
  }
  const index = action === undefined ? INDEX.all : INDEX.action(action);
  // Two more than a page: the agent at the cursor, and one to show that there is a next page.
  const batch = limit + 2;
  for (let above = query.after; ;) {
    const agents = await registry.list(index, batch, above);
    yield agents;
    const last = agents[batch - 1];
    if (!last) return;
    above = endOf(last.agentId);
  }
}

/** One page from the pages of several directories. Where two have the same action of the same agent, the earlier one wins. */
export function merge(pages: readonly Page[], limit: number): Page {
  const [next] = pages.flatMap((page) => page.next ?? []).sort();
  const byPosition = new Map(
    pages.toReversed().flatMap(({ results }) => results.map((one) => [positionOf(one), one])),
  );
  const known = [...byPosition]
    .filter(([position]) => next === undefined || position <= next)
    .sort(([a], [b]) => (a < b ? -1 : 1));
  return {
    results: known.slice(0, limit).map(([, result]) => result),
    next: known.length > limit ? known[limit - 1]?.[0] : next,
  };
}

export const cursorOf = (position: string | undefined) =>
  position && Buffer.from(position).toString('base64url');

export const positionIn = (cursor: string | undefined) =>
  cursor && Buffer.from(cursor, 'base64url').toString();
