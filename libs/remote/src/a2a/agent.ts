import { randomUUID } from 'node:crypto';
import type { Client } from '@a2a-js/sdk/client';
import { TercetError, ToolError, type Json, type JsonObject } from '#core';
import { OutboundError } from '#outbound';
import { AgentError } from '../agent-error.js';
import { asFault, type Fetch } from '../fault.js';
import { malformed, withPlainFailures } from './exchange.js';
import { turnOf, type A2aTurn } from './turn.js';

export interface A2aMessage {
  readonly text?: string;
  readonly data?: Json;
  /** A2A has no field for it, so it goes as `skillId` in the metadata. */
  readonly skill?: string;
  /** The task whose question this answers. */
  readonly taskId?: string;
  readonly contextId?: string;
}

/**
 * A client of one A2A agent, 1.0 or 0.3, over JSON-RPC or HTTP+JSON. A refusal by the agent is thrown as an
 * `AgentError` in the agent's own words, and any other failure as a `RemoteFault`.
 */
export class A2aAgent {
  /** Dials nothing. Every later request, to whatever URL the card names, goes through `fetch`. */
  static async fromCard(card: JsonObject, fetch: Fetch): Promise<A2aAgent> {
    const sdk = await import('@a2a-js/sdk/client');
    const options = { fetchImpl: withPlainFailures(fetch), legacyCompat: { enabled: true } };
    const cardResolver = new sdk.DefaultAgentCardResolver(options);
    const transports = [new sdk.JsonRpcTransportFactory(options), new sdk.RestTransportFactory(options)];
    try {
      const factory = new sdk.ClientFactory({ cardResolver, transports });
      return new A2aAgent(await factory.createFromAgentCard(cardResolver.normalizeAgentCard(card)));
    } catch (cause) {
      throw new ToolError('The agent card names no JSON-RPC or HTTP+JSON interface.', { cause });
    }
  }

  private constructor(private readonly client: Client) {}

  /** Asks for an answer at once, so that the task's id is known before the work is done. */
  async send({ text, data, skill, taskId, contextId }: A2aMessage, signal?: AbortSignal): Promise<A2aTurn> {
    const { SendMessageRequest } = await import('@a2a-js/sdk');
    const parts = [...(text === undefined ? [] : [{ text }]), ...(data === undefined ? [] : [{ data }])];
    const metadata = skill === undefined ? undefined : { skillId: skill };
    const request = SendMessageRequest.fromJSON({
      message: { messageId: randomUUID(), role: 'ROLE_USER', taskId, contextId, parts, metadata },
      configuration: { returnImmediately: true },
      metadata,
    });
    return this.exchange(async () => turnOf(await this.client.sendMessage(request, { signal })), signal);
  }

  get(id: string, signal?: AbortSignal): Promise<A2aTurn> {
    return this.exchange(
      async () => turnOf(await this.client.getTask({ tenant: '', id }, { signal })),
      signal,
    );
  }

  async cancel(id: string, signal?: AbortSignal): Promise<void> {
    await this.exchange(() => this.client.cancelTask({ tenant: '', id, metadata: {} }, { signal }), signal);
  }

  /** The card that the agent shows to those who have signed in, if it has one. */
  async extendedCard(signal?: AbortSignal): Promise<JsonObject> {
    const card = await this.exchange(() => this.client.getAgentCard({ signal }), signal);
    return card as unknown as JsonObject;
  }

  private async exchange<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    try {
      return await work();
    } catch (cause) {
      signal?.throwIfAborted();
      if (cause instanceof OutboundError || cause instanceof TercetError) throw asFault(cause);
      const { isJsonRpcError, isRestError } = await import('@a2a-js/sdk/errors');
      if (isJsonRpcError(cause)) throw new AgentError(cause.message, { data: cause.data, cause });
      if (isRestError(cause)) throw new AgentError(cause.message, { cause });
      throw malformed('an A2A reply', cause);
    }
  }
}
