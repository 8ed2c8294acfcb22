import { z } from 'zod';
import { messageOf, TercetError, type Log } from '#core';
import { AnpClient, CircuitBreaker, PATHS, TransportError, type Fetch } from '#clients';
import { agentAction, positionOf } from './agent.js';
import { MAX_VISITED } from './operations.js';
import { cursorOf, positionIn, type Page, type Query } from './search.js';
import type { DirectorySettings } from './settings.js';

/** For a search that came from another directory: how many hops it has left, and which directories to skip. */
export interface SearchScope {
  readonly hops?: number;
  readonly visited?: readonly string[];
}

const pageSchema = z.object({
  results: z.array(z.unknown()),
  nextCursor: z.string().optional(),
  partial: z.boolean().optional(),
});

interface Peer {
  readonly url: string;
  readonly client: AnpClient;
  readonly breaker: CircuitBreaker;
}

/** The other directories that this one asks. */
export class Peers {
  private readonly peers: readonly Peer[];

  constructor(
    private readonly settings: DirectorySettings,
    private readonly dependencies: { readonly publicUrl: string; readonly fetch: Fetch; readonly log: Log },
  ) {
    const options = { fetch: dependencies.fetch, maxBytes: 16 * 2 ** 20 };
    this.peers = settings.peers
      .filter((url) => url !== dependencies.publicUrl)
      .map((url) => ({
        url,
        client: new AnpClient(url + PATHS.anp.endpoint, options),
        breaker: new CircuitBreaker(),
      }));
  }

  /** Whether a search would go to any of them. */
  areAsked(scope: SearchScope): boolean {
    return this.toAsk(scope).length > 0;
  }

  /** `partial` says that some directory did not answer. */
  async search(query: Query, scope: SearchScope = {}): Promise<{ pages: Page[]; partial: boolean }> {
    const { hops = Infinity, visited = [] } = scope;
    const hopsLeft = Math.min(hops, this.settings.hops);
    const asked = this.toAsk(scope);
    const answers = await Promise.all(
      asked.map((peer) => {
        // Its siblings count as visited, or in a mesh every directory would be asked by every other.
        const siblings = asked.filter((other) => other !== peer).map(({ url }) => url);
        const onward = [this.dependencies.publicUrl, ...visited, ...siblings].slice(0, MAX_VISITED);
        return this.searchPeer(peer, query, hopsLeft, onward);
      }),
    );
    return { pages: answers, partial: answers.some(({ partial }) => partial) };
  }

  private toAsk({ hops, visited = [] }: SearchScope): Peer[] {
    return hops === 0 || this.settings.hops === 0
      ? []
      : this.peers.filter(({ url }) => !visited.includes(url));
  }

  private async searchPeer(
    { url, client, breaker }: Peer,
    query: Query,
    hopsLeft: number,
    visited: string[],
  ) {
    const { after = '', ...rest } = query;
    const params = { ...rest, cursor: cursorOf(query.after), hops: hopsLeft - 1, visited };
    // Each hop has less time than the one before, so a directory that hangs costs nobody else's results.
    const timeout = this.settings.peerTimeout * hopsLeft;
    try {
      const { results, nextCursor, partial } = await breaker.run(async () => {
        const { data } = pageSchema.safeParse(await client.call('discover', params, { timeout }));
        if (!data) throw new TransportError('The answer is not a page of results.', false);
        return data;
      });
      const valid = results
        .slice(0, query.limit)
        .flatMap((result) => agentAction.safeParse(result).data ?? []);
      const next = positionIn(nextCursor);
      // A peer that ignored the cursor would have its readers page for ever.
      return {
        results: valid.filter((one) => positionOf(one) > after),
        next: next && next > after ? next : undefined,
        partial,
      };
    } catch (error) {
      if (!(error instanceof TercetError)) throw error;
      if (breaker.isClosed)
        this.dependencies.log.warn({ peer: url }, `A peer did not answer. ${messageOf(error)}`);
      return { results: [], partial: true };
    }
  }
}
