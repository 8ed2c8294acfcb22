import type { Caller, Limits, Log, Secrets, Store, ToolContext } from '#core';
import type { Outbound } from '#outbound';
import { Assertions, proxyCall, signedFetch, type Fetch, type Signer } from '#clients';
import type { Agent } from './agent.js';
import { AgentClient } from './agent-client.js';
import { Forwarder, type RegistrantLookup } from './forwarder.js';
import { MAX_LIMIT, type Discovery, type Invocation, type Registration } from './operations.js';
import { Peers, type SearchScope } from './peers.js';
import { rankedPage, RankedSearch, rankTogether, type RankedQuery } from './ranked-search.js';
import { RegistrationValidator } from './registration.js';
import { Registry } from './registry.js';
import { cursorOf, merge, positionIn, search, type Query } from './search.js';
import type { DirectorySettings } from './settings.js';

export interface DirectoryDependencies {
  readonly publicUrl: string;
  readonly limits: Pick<Limits, 'result'>;
  readonly log: Log;
  readonly store: Store;
  readonly secrets: Secrets;
  readonly outbound: Outbound;
  readonly identity?: Signer;
  readonly registrants: RegistrantLookup;
}

/** Lists agents, finds them here and at peers, and forwards calls to them. */
export class Directory {
  readonly registryOf: (caller: Caller) => Registry;
  readonly agentClient: AgentClient;
  private readonly validator: RegistrationValidator;
  private readonly ranked: RankedSearch;
  private readonly peers: Peers;
  private readonly forwarder: Forwarder;
  private readonly publicUrl: string;

  constructor(settings: DirectorySettings, dependencies: DirectoryDependencies) {
    const { publicUrl, limits, log, store, outbound, identity, registrants } = dependencies;
    const asGateway = (fetch: Fetch) =>
      identity ? signedFetch(fetch, identity, { orAnonymously: true }) : fetch;
    const signed = asGateway(outbound.fetch);
    this.publicUrl = publicUrl;
    this.registryOf = ({ tenant }) => new Registry(store, settings, tenant);
    this.validator = new RegistrationValidator(settings, { outbound, signed });
    this.ranked = new RankedSearch(settings, log);
    this.peers = new Peers(settings, { publicUrl, log, fetch: asGateway(outbound.trusted) });
    this.agentClient = new AgentClient(
      (url, options) =>
        signed(url, { ...options, timeout: options?.timeout ?? settings.timeout, maxBytes: limits.result }),
      new Map(settings.forwardCaller.map((url) => [url, new Assertions(dependencies, url)])),
    );
    const { registryOf, peers, agentClient } = this;
    this.forwarder = new Forwarder(settings, { registryOf, peers, agentClient, registrants });
  }

  async register(registration: Registration, caller: Caller): Promise<Agent> {
    return this.registryOf(caller).put(await this.validator.validate(registration, caller));
  }

  async discover({ cursor, hops, visited, ...rest }: Discovery, caller: Caller) {
    if (visited?.includes(this.publicUrl)) return { results: [] };
    const query = { ...rest, after: positionIn(cursor) };
    const q = query.q?.trim();
    const [registry, scope] = [this.registryOf(caller), { hops, visited }];
    const { results, next, partial } = await (q
      ? this.rank(registry, { ...query, q }, scope)
      : this.list(registry, query, scope));
    return { results, nextCursor: cursorOf(next), partial: partial || undefined };
  }

  invoke(invocation: Invocation, ctx: ToolContext): Promise<unknown> {
    return proxyCall(() => this.forwarder.send(invocation, ctx), this.agentClient, ctx);
  }

  private async list(registry: Registry, query: Query, scope: SearchScope) {
    const [own, { pages, partial }] = await Promise.all([
      search(registry, query),
      this.peers.search(query, scope),
    ]);
    return { ...(pages.length > 0 ? merge([own, ...pages], query.limit) : own), partial };
  }

  private async rank(registry: Registry, query: RankedQuery, scope: SearchScope) {
    if (!this.peers.areAsked(scope))
      return {
        ...(await rankedPage(query, (count) => this.ranked.best(registry, query, count))),
        partial: false,
      };
    // Every page ranks the same results, which are the best of each directory, so that none is skipped or repeated.
    const [own, { pages, partial }] = await Promise.all([
      this.ranked.best(registry, query, MAX_LIMIT),
      this.peers.search({ ...query, after: undefined, limit: MAX_LIMIT }, scope),
    ]);
    const lists = [own, ...pages.map(({ results }) => results)];
    return { ...(await rankedPage(query, () => rankTogether(lists, query.q))), partial };
  }
}
