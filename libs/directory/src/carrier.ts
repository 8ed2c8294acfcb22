import { isDeepStrictEqual } from 'node:util';
import type { JsonObject } from '#core';
import { A2aAgent, a2aDialogue, AnpClient, anpDialogue, sendA2a, sendAnp } from '#remote';
import type { A2aRef, Dialogue, Fetch, Turn } from '#remote';
import type { Offer, Route } from './agent.js';
import { TEXT_INPUT } from './crawl.js';

/** A task at an agent. It holds the route, so that it can be followed after the agent's lease has run out. */
export interface Forwarded extends Route, Pick<Offer, 'agentId' | 'action'> {
  readonly task: A2aRef;
}

type Destination = Omit<Forwarded, 'task'>;

const A2A_1 = { protocolBinding: 'JSONRPC', protocolVersion: '1.0' };

/** Carries a call to an agent in the agent's own protocol, and follows the task that it may become there. */
export class Carrier implements Dialogue<Forwarded> {
  constructor(private readonly fetch: Fetch) {}

  async send(offer: Offer, input: JsonObject, signal: AbortSignal): Promise<Turn<Forwarded>> {
    const { agentId, action, endpoint, protocol, a2a } = offer;
    const to = { agentId, action, endpoint, protocol, a2a };
    if (protocol === 'jsonrpc') return located(to, await sendAnp(this.client(to), action, input));
    const said = isDeepStrictEqual(offer.input, TEXT_INPUT)
      ? { text: input.text as string }
      : { data: input };
    return located(to, await sendA2a(await this.agent(to), { ...said, skill: action }, signal));
  }

  readonly look: Dialogue<Forwarded>['look'] = async (ref, ctx) =>
    located(ref, await (await this.dialogue(ref)).look(ref.task, ctx));

  readonly answer: Dialogue<Forwarded>['answer'] = async (ref, answers, ctx) =>
    located(ref, await (await this.dialogue(ref)).answer(ref.task, answers, ctx));

  async cancel(ref: Forwarded): Promise<unknown> {
    return (await this.dialogue(ref)).cancel(ref.task);
  }

  private async dialogue(route: Route): Promise<Dialogue<A2aRef>> {
    return route.protocol === 'a2a' ? a2aDialogue(await this.agent(route)) : anpDialogue(this.client(route));
  }

  private client({ endpoint }: Route): AnpClient {
    return new AnpClient(endpoint, { fetch: this.fetch });
  }

  /** From a card of our own making, so that the endpoint that was checked is the only one that can be dialled. */
  private agent({ endpoint, a2a = A2A_1 }: Route): Promise<A2aAgent> {
    return A2aAgent.fromCard({ supportedInterfaces: [{ ...a2a, url: endpoint }] }, this.fetch);
  }
}

function located(to: Destination, turn: Turn<A2aRef>): Turn<Forwarded> {
  if (turn.state !== 'done') return { ...turn, ref: { ...to, task: turn.ref } };
  const { value, parts = [] } = turn;
  const result = parts.length > 0 ? { content: [...parts], value } : (value ?? null);
  return { state: 'done', value: { agentId: to.agentId, action: to.action, result } };
}
