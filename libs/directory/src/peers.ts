import { z } from 'zod';
import { messageOf, TercetError, type Log } from '#core';
import { AnpClient, Breaker, RemoteFault, type Fetch } from '#remote';
import { offer, positionOf } from './agent.js';
import { MOST_VISITED } from './operations.js';
import { cursorOf, positionIn, type Page, type Query } from './search.js';
import type { DirectorySettings } from './settings.js';

/** How far a search that came from another directory may still go, and where it need not. */
export interface Reach {
  readonly hops?: number;
  readonly visited?: readonly string[];
}

const answer = z.object({
  results: z.array(z.unknown()),
  nextCursor: z.string().optional(),
  partial: z.boolean().optional(),
});

interface Peer {
  readonly url: string;
  readonly client: AnpClient;
  readonly breaker: Breaker;
}

/** The other directories that this one asks. */
export class Peers {
  private readonly peers: readonly Peer[];

  constructor(
    private readonly settings: DirectorySettings,
    private readonly parts: { readonly publicUrl: string; readonly fetch: Fetch; readonly log: Log },
  ) {
    const options = { fetch: parts.fetch, maxBytes: 16 * 2 ** 20 };
    this.peers = settings.peers
      .filter((url) => url !== parts.publicUrl)
      .map((url) => ({ url, client: new AnpClient(`${url}/anp/rpc`, options), breaker: new Breaker() }));
  }

  /** `partial` says that some directory did not answer. */
  async ask(
    query: Query,
    { hops = Infinity, visited = [] }: Reach = {},
  ): Promise<{ pages: Page[]; partial: boolean }> {
    const left = Math.min(hops, this.settings.hops);
    const asked = left > 0 ? this.peers.filter(({ url }) => !visited.includes(url)) : [];
    const answers = await Promise.all(
      asked.map((peer) => {
        // Its siblings count as visited, or in a mesh every directory would be asked by every other.
        const siblings = asked.filter((other) => other !== peer).map(({ url }) => url);
        const onward = [this.parts.publicUrl, ...visited, ...siblings].slice(0, MOST_VISITED);
        return this.askOne(peer, query, left, onward);
      }),
    );
    return { pages: answers, partial: answers.some(({ partial }) => partial) };
  }

  private async askOne({ url, client, breaker }: Peer, query: Query, left: number, visited: string[]) {
    const { after = '', ...rest } = query;
    const params = { ...rest, cursor: cursorOf(query.after), hops: left - 1, visited };
    // Each hop has less time than the one before, so a directory that hangs costs nobody else's results.
    const timeout = this.settings.peerTimeout * left;
    try {
      const { results, nextCursor, partial } = await breaker.run(async () => {
        const { data } = answer.safeParse(await client.call('discover', params, { timeout }));
        if (!data) throw new RemoteFault('The answer is not a page of results.', false);
        return data;
      });
      const offers = results.slice(0, query.limit).flatMap((result) => offer.safeParse(result).data ?? []);
      const horizon = positionIn(nextCursor);
      // A peer that ignored the cursor would have its readers page for ever.
      return {
        offers: offers.filter((one) => positionOf(one) > after),
        horizon: horizon && horizon > after ? horizon : undefined,
        partial,
      };
    } catch (error) {
      if (!(error instanceof TercetError)) throw error;
      if (breaker.isClosed) this.parts.log.warn({ peer: url }, `A peer did not answer. ${messageOf(error)}`);
      return { offers: [], partial: true };
    }
  }
}
