import { LRUCache } from 'lru-cache';
import { invalidInput, isAmong, quote, TercetError } from '#core';
import type { Caller, JsonObject, ToolContext } from '#core';
import { Breaker, RemoteFault, type Turn } from '#remote';
import { offerOf, positionOf, type Agent, type Offer } from './agent.js';
import type { Carrier, Forwarded } from './carrier.js';
import type { Invocation } from './operations.js';
import type { Peers } from './peers.js';
import { INDEX, type Registry } from './registry.js';
import { trustedFor } from './rules.js';
import { judge } from './schemas/judge.js';
import type { DirectorySettings } from './settings.js';

/** What the gateway's `auth` settings say now of those who register agents. */
export interface Standing {
  /** A registrant with today's groups, unless their credential is no longer accepted. */
  of(registrant: Caller): Caller | undefined;
  /** The caller that a DID would be, provided that the endpoint is on the DID's own host and path. */
  at(did: string, endpoint: string): Caller | undefined;
}

export interface ForwarderParts {
  readonly registry: Registry;
  readonly peers: Peers;
  readonly carrier: Carrier;
  readonly standing: Standing;
}

/** How many agents are read from each index to choose among. */
const SHORTLIST = 50;
/** How many agents one call may dial, as each can cost it a timeout. */
const MOST_DIALLED = 3;
/** And how many it may not fit, as each costs a pass over the input. */
const MOST_MISFITS = 20;

/** Chooses the agent that gets a call, and sends the call once. */
export class Forwarder {
  private readonly breakers = new LRUCache<string, Breaker>({ max: 10_000 });

  constructor(
    private readonly settings: DirectorySettings,
    private readonly parts: ForwarderParts,
  ) {}

  /** Goes on to another agent only while the request cannot have run. */
  async send({ agentId, action, input }: Invocation, ctx: ToolContext): Promise<Turn<Forwarded>> {
    const trusted = trustedFor(this.settings, ctx.caller, action);
    if (trusted.length === 0) {
      throw new TercetError('forbidden', `No rule in directory.invoke lets you invoke ${quote(action)}.`);
    }
    let misfit: TercetError | undefined;
    let fault: TercetError | undefined;
    let dialled = 0;
    let misfits = 0;
    for await (const offer of this.offers(action, trusted, agentId)) {
      try {
        const issues = await judge.issuesIn(input as JsonObject, offer.input as JsonObject);
        ctx.signal.throwIfAborted();
        misfit ??= issues && invalidInput(`input for ${quote(action)} of ${quote(offer.agentId)}`, issues);
        if (issues && ++misfits >= MOST_MISFITS) break;
        if (issues) continue;
        return await this.breakerOf(offer).run(() => {
          dialled++;
          return this.parts.carrier.send(offer, input as JsonObject, ctx.signal);
        });
      } catch (error) {
        if (!(error instanceof RemoteFault)) throw error;
        const verdict = error.mayHaveRun
          ? 'may have run the call, but gave no result'
          : 'did not take the call';
        fault = new TercetError(error.code, `The agent ${quote(offer.agentId)} ${verdict}. ${error.message}`);
        ctx.log.warn({ agentId: offer.agentId, action, err: error }, 'An agent failed.');
        if (error.mayHaveRun || dialled >= MOST_DIALLED) break;
      }
    }
    const which = agentId === undefined ? 'No agent' : `No agent ${quote(agentId)}`;
    const nobody = `${which} offers ${quote(action)} from a registrant that directory.invoke names for you.`;
    throw fault ?? misfit ?? new TercetError('not_found', nobody);
  }

  /** This directory's own agents first. Peers are asked only if none of those will do. */
  private async *offers(action: string, trusted: string[], agentId?: string): AsyncGenerator<Offer> {
    const { peers, standing } = this.parts;
    const isTrusted = (registrant?: Caller) => registrant !== undefined && isAmong(registrant, trusted);

    const own = (await this.agents(action, trusted, agentId)).flatMap((agent) => {
      const capability = agent.capabilities.find((one) => one.action === action);
      return capability && isTrusted(standing.of(agent.registrant)) ? offerOf(agent, capability) : [];
    });
    yield* this.inTurn(own);
    if (agentId !== undefined && own.length > 0) return;

    // A peer's word on who registered an agent is not needed: the input goes only to that DID's own server.
    const { pages } = await peers.ask({ action, agentId, limit: SHORTLIST });
    const found = pages
      .flatMap(({ offers }) => offers)
      .filter((one) => one.action === action && (agentId ?? one.agentId) === one.agentId)
      .filter(
        ({ registeredBy: did, endpoint }) => did !== undefined && isTrusted(standing.at(did, endpoint)),
      );
    yield* this.inTurn(found);
  }

  private async agents(action: string, trusted: string[], agentId?: string): Promise<Agent[]> {
    const { registry } = this.parts;
    if (agentId !== undefined) return [(await registry.get(agentId)) ?? []].flat();
    // The action's own index has those that were registered before a rule came to trust them.
    const indexes = [...trusted.map((registrant) => INDEX.trusted(action, registrant)), INDEX.action(action)];
    return (await Promise.all(indexes.map((index) => registry.list(index, SHORTLIST)))).flat();
  }

  /** Each offer once, in a random order, which spreads the load. */
  private inTurn(offers: readonly Offer[]): Offer[] {
    const distinct = new Map(offers.map((offer) => [positionOf(offer), { offer, turn: Math.random() }]));
    return [...distinct.values()].sort((a, b) => a.turn - b.turn).map(({ offer }) => offer);
  }

  /** By endpoint as well, so that an agent that has moved starts afresh. */
  private breakerOf({ agentId, endpoint }: Offer): Breaker {
    const key = `${agentId} ${endpoint}`;
    const breaker = this.breakers.get(key) ?? new Breaker();
    this.breakers.set(key, breaker);
    return breaker;
  }
}
