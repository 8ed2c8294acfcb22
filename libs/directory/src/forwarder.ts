import { LRUCache } from 'lru-cache';
import { authenticatedId, invalidInput, isAmong, quote, TercetError } from '#core';
import type { Caller, JsonObject, ToolContext } from '#core';
import { CircuitBreaker, TransportError, type CallStatus } from '#clients';
import { agentActionOf, positionOf, type Agent, type AgentAction } from './agent.js';
import type { AgentClient, ForwardedRef } from './agent-client.js';
import type { Invocation } from './operations.js';
import type { Peers } from './peers.js';
import { INDEX, type Registry } from './registry.js';
import { trustedRegistrants } from './rules.js';
import { schemaWorker } from './schemas/worker.js';
import type { DirectorySettings } from './settings.js';

/** Looks registrants up in the gateway's current `auth` settings, which may have changed since they registered. */
export interface RegistrantLookup {
  /** A registrant with today's groups, unless their credential is no longer accepted. */
  of(registrant: Caller): Caller | undefined;
  /** The caller that a DID would be, provided that the endpoint is on the DID's own host and path. */
  at(did: string, endpoint: string): Caller | undefined;
}

export interface ForwarderDependencies {
  readonly registryOf: (caller: Caller) => Registry;
  readonly peers: Peers;
  readonly agentClient: AgentClient;
  readonly registrants: RegistrantLookup;
}

/** How many agents are read from each index to choose among. */
const MAX_CANDIDATES = 50;
/** How many agents one call may be sent to, as each can cost it a timeout. */
const MAX_ATTEMPTS = 3;
/** How many agents' schemas may refuse one call's input, as each check costs a pass over it. */
const MAX_MISMATCHES = 20;

/** Chooses the agent that gets a call, and sends the call once. */
export class Forwarder {
  private readonly breakers = new LRUCache<string, CircuitBreaker>({ max: 10_000 });

  constructor(
    private readonly settings: DirectorySettings,
    private readonly dependencies: ForwarderDependencies,
  ) {}

  /** Tries another agent only if the request certainly did not run. */
  async send({ agentId, action, input }: Invocation, ctx: ToolContext): Promise<CallStatus<ForwardedRef>> {
    const trusted = trustedRegistrants(this.settings, ctx.caller, action);
    if (trusted.length === 0) {
      throw new TercetError('forbidden', `No rule in directory.invoke lets you invoke ${quote(action)}.`);
    }
    const registry = this.dependencies.registryOf(ctx.caller);
    let mismatch: TercetError | undefined;
    let failure: TercetError | undefined;
    let attempts = 0;
    let mismatches = 0;
    for await (const candidate of this.candidates(registry, action, trusted, agentId)) {
      try {
        const issues = await schemaWorker.checkInput(
          authenticatedId(ctx.caller),
          input as JsonObject,
          candidate.input as JsonObject,
        );
        ctx.signal.throwIfAborted();
        mismatch ??=
          issues && invalidInput(`input for ${quote(action)} of ${quote(candidate.agentId)}`, issues);
        if (issues && ++mismatches >= MAX_MISMATCHES) break;
        if (issues) continue;
        return await this.breakerOf(candidate).run(() => {
          attempts++;
          return this.dependencies.agentClient.start(candidate, input as JsonObject, ctx);
        });
      } catch (error) {
        if (!(error instanceof TransportError)) throw error;
        const outcome = error.mayHaveRun
          ? 'may have run the call, but gave no result'
          : 'did not take the call';
        failure = new TercetError(
          error.code,
          `The agent ${quote(candidate.agentId)} ${outcome}. ${error.message}`,
        );
        ctx.log.warn({ agentId: candidate.agentId, action, err: error }, 'An agent failed.');
        if (error.mayHaveRun || attempts >= MAX_ATTEMPTS) break;
      }
    }
    const which = agentId === undefined ? 'No agent' : `No agent ${quote(agentId)}`;
    const nobody = `${which} offers ${quote(action)} from a registrant that directory.invoke names for you.`;
    throw failure ?? mismatch ?? new TercetError('not_found', nobody);
  }

  /** This directory's own agents first. Peers are asked only if none of those will do. */
  private async *candidates(
    registry: Registry,
    action: string,
    trusted: string[],
    agentId?: string,
  ): AsyncGenerator<AgentAction> {
    const { peers, registrants } = this.dependencies;
    const isTrusted = (registrant?: Caller) => registrant !== undefined && isAmong(registrant, trusted);

    const own = (await this.agents(registry, action, trusted, agentId)).flatMap((agent) => {
      const capability = agent.capabilities.find((one) => one.action === action);
      return capability && isTrusted(registrants.of(agent.registrant))
        ? agentActionOf(agent, capability)
        : [];
    });
    yield* this.shuffled(own);
    if (agentId !== undefined && own.length > 0) return;

    // A peer need not be trusted about who registered an agent, since the input goes only to that DID's own server.
    const { pages } = await peers.search({ action, agentId, limit: MAX_CANDIDATES });
    const found = pages
      .flatMap(({ results }) => results)
      .filter((one) => one.action === action && (agentId ?? one.agentId) === one.agentId)
      .filter(
        ({ registeredBy: did, endpoint }) => did !== undefined && isTrusted(registrants.at(did, endpoint)),
      );
    yield* this.shuffled(found);
  }

  private async agents(
    registry: Registry,
    action: string,
    trusted: string[],
    agentId?: string,
  ): Promise<Agent[]> {
    if (agentId !== undefined) return [(await registry.get(agentId)) ?? []].flat();
    // The action's own index has those that were registered before a rule came to trust them.
    const indexes = [...trusted.map((registrant) => INDEX.trusted(action, registrant)), INDEX.action(action)];
    return (await Promise.all(indexes.map((index) => registry.list(index, MAX_CANDIDATES)))).flat();
  }

  /** Each action once, in a random order, which spreads the load. */
  private shuffled(candidates: readonly AgentAction[]): AgentAction[] {
    const distinct = new Map(
      candidates.map((candidate) => [positionOf(candidate), { candidate, order: Math.random() }]),
    );
    return [...distinct.values()].sort((a, b) => a.order - b.order).map(({ candidate }) => candidate);
  }

  /** By endpoint as well, so that an agent that has moved starts afresh. */
  private breakerOf({ agentId, endpoint }: AgentAction): CircuitBreaker {
    const key = `${agentId} ${endpoint}`;
    const breaker = this.breakers.get(key) ?? new CircuitBreaker();
    this.breakers.set(key, breaker);
    return breaker;
  }
}
