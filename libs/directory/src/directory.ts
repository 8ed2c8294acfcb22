import type { Caller, Limits, Log, Store, ToolContext } from '#core';
import type { Outbound } from '#outbound';
import { follow, signing, type Fetch, type Signer } from '#remote';
import type { Agent } from './agent.js';
import { Carrier } from './carrier.js';
import { Forwarder, type Standing } from './forwarder.js';
import type { Discovery, Invocation, Registration } from './operations.js';
import { Peers } from './peers.js';
import { Registrar } from './registrar.js';
import { Registry } from './registry.js';
import { cursorOf, merge, positionIn, search } from './search.js';
import type { DirectorySettings } from './settings.js';

export interface DirectoryParts {
  readonly publicUrl: string;
  readonly limits: Pick<Limits, 'result'>;
  readonly log: Log;
  readonly store: Store;
  readonly outbound: Outbound;
  readonly identity?: Signer;
  readonly standing: Standing;
}

/** Lists agents, finds them here and at peers, and forwards calls to them. */
export class Directory {
  readonly registry: Registry;
  readonly carrier: Carrier;
  private readonly registrar: Registrar;
  private readonly peers: Peers;
  private readonly forwarder: Forwarder;
  private readonly publicUrl: string;

  constructor(settings: DirectorySettings, parts: DirectoryParts) {
    const { publicUrl, limits, log, store, outbound, identity, standing } = parts;
    const asGateway = (fetch: Fetch) =>
      identity ? signing(fetch, identity, { orAnonymously: true }) : fetch;
    const signed = asGateway(outbound.fetch);
    this.publicUrl = publicUrl;
    this.registry = new Registry(store, settings);
    this.registrar = new Registrar(settings, { outbound, signed });
    this.peers = new Peers(settings, { publicUrl, log, fetch: asGateway(outbound.trusted) });
    this.carrier = new Carrier((url, options) =>
      signed(url, { ...options, timeout: options?.timeout ?? settings.timeout, maxBytes: limits.result }),
    );
    const { registry, peers, carrier } = this;
    this.forwarder = new Forwarder(settings, { registry, peers, carrier, standing });
  }

  async register(registration: Registration, caller: Caller): Promise<Agent> {
    return this.registry.put(await this.registrar.draftOf(registration, caller));
  }

  async discover({ cursor, hops, visited, ...rest }: Discovery) {
    if (visited?.includes(this.publicUrl)) return { results: [] };
    const query = { ...rest, after: positionIn(cursor) };
    const [own, { pages, partial }] = await Promise.all([
      search(this.registry, query),
      this.peers.ask(query, { hops, visited }),
    ]);
    const { offers, horizon } = pages.length > 0 ? merge([own, ...pages], query.limit) : own;
    return { results: offers, nextCursor: cursorOf(horizon), partial: partial || undefined };
  }

  invoke(invocation: Invocation, ctx: ToolContext): Promise<unknown> {
    return follow(() => this.forwarder.send(invocation, ctx), this.carrier, ctx);
  }
}
