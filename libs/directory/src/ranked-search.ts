import { LRUCache } from 'lru-cache';
import { invalidInput, loadTextIndex, type Log, type Match } from '#core';
import { agentActionOf, positionOf, type Agent, type AgentAction } from './agent.js';
import type { Registry } from './registry.js';
import type { Page, Query } from './search.js';
import { SearchIndex, textOf } from './search-index.js';
import type { DirectorySettings } from './settings.js';

export type RankedQuery = Query & { readonly q: string };

/** A page looks up every match before it too, so that entries which are gone shift no replica's pages. */
const MAX_RESULTS = 1000;
/** A match that scores less than this share of the best has only a word that says little. */
const MIN_SHARE_OF_BEST = 0.2;
const INDEXES = { max: 10_000, ttl: 3_600_000, ttlAutopurge: true, updateAgeOnGet: true };

/** Finds this directory's own entries by words. Each tenant has an index of its own, for as long as it searches. */
export class RankedSearch {
  private readonly indexes = new LRUCache<string, SearchIndex>(INDEXES);

  constructor(
    private readonly settings: Pick<DirectorySettings, 'entries'>,
    private readonly log: Log,
  ) {}

  /** The best match first, up to `count` of them. */
  async best(registry: Registry, query: RankedQuery, count: number): Promise<AgentAction[]> {
    const { q, action, agentId } = query;
    const index = await this.indexOf(registry);
    const matches = await index.rank(
      q,
      (position) =>
        (agentId === undefined || position.startsWith(`${agentId} `)) &&
        (action === undefined || position.endsWith(` ${action}`)),
    );

    const results: AgentAction[] = [];
    let lowest = 0;
    let isStale = false;
    for await (const { score, id, action: name, agent } of withAgents(matches, registry, count)) {
      if (score < lowest) return results;
      const capability = agent?.capabilities.find((one) => one.action === name);
      if (agent && capability) {
        lowest ||= score * MIN_SHARE_OF_BEST;
        if (results.push(agentActionOf(agent, capability)) === count) return results;
      } else {
        isStale = true;
        await index.update(id, agent);
      }
    }
    // The entries that are gone may have kept others from being candidates.
    return isStale ? this.best(registry, query, count) : results;
  }

  private async indexOf(registry: Registry): Promise<SearchIndex> {
    const { TextIndex } = await loadTextIndex();
    const key = registry.tenant ?? '';
    const index =
      this.indexes.get(key) ?? new SearchIndex(new TextIndex(), registry, this.settings, this.log);
    this.indexes.set(key, index);
    return index;
  }
}

/** Each match with its agent as the store has it now, which is read once. */
async function* withAgents(matches: readonly Match[], registry: Registry, batchSize: number) {
  const agents = new Map<string, Promise<Agent | undefined>>();
  for (let at = 0; at < matches.length; at += batchSize) {
    yield* await Promise.all(
      matches.slice(at, at + batchSize).map(async ({ id: position, score }) => {
        const [id = '', action] = position.split(' ');
        if (!agents.has(id)) agents.set(id, registry.get(id));
        return { score, id, action, agent: await agents.get(id) };
      }),
    );
  }
}

/**
 * Ranks the results of several directories as one list, since scores from different indexes cannot be compared.
 * Where two have the same action of the same agent, the earlier one wins.
 */
export async function rankTogether(
  lists: readonly (readonly AgentAction[])[],
  q: string,
): Promise<AgentAction[]> {
  const { TextIndex } = await loadTextIndex();
  const byPosition = new Map<string, AgentAction>();
  for (const result of lists.flat())
    if (!byPosition.has(positionOf(result))) byPosition.set(positionOf(result), result);
  const index = new TextIndex();
  for (const result of byPosition.values())
    index.add(textOf({ agentId: result.agentId, name: result.name }, result));
  // The rest were found by what their agent says of itself, which a result does not have.
  const ranked = index.rank(q).flatMap(({ id }) => byPosition.get(id) ?? []);
  return [...new Set([...ranked, ...byPosition.values()])];
}

/**
 * The position of a ranked page is a count, after a `~` that no agent's id starts with.
 * @param best Gives at least that many results, if there are so many.
 */
export async function rankedPage(
  { after = '~0', limit }: Query,
  best: (count: number) => Promise<readonly AgentAction[]>,
): Promise<Page> {
  if (!/^~\d{1,3}$/.test(after))
    throw invalidInput('input for "discover"', [
      { path: 'cursor', message: 'expected the nextCursor of a search with "q"' },
    ]);
  const start = Number(after.slice(1));
  const end = Math.min(start + limit, MAX_RESULTS);
  const results = await best(end + 1);
  return {
    results: results.slice(start, end),
    next: results.length > end && end < MAX_RESULTS ? `~${end}` : undefined,
  };
}
