import { randomUUID } from 'node:crypto';
import { AgentCard, SendMessageRequest, type SendMessageResult, type Task } from '@a2a-js/sdk';
import { ClientFactory, type Client } from '@a2a-js/sdk/client';
import { JsonRpcTransportFactory, RestTransportFactory } from '@a2a-js/sdk/client';
import { isJsonRpcError, isRestError } from '@a2a-js/sdk/errors';
import { isObject, TercetError, ToolError, type Json, type JsonObject } from '#core';
import { OutboundError } from '#outbound';
import { BAD_REQUEST_STATUSES, gatewayFailure, malformedAnswer, MAX_MESSAGE_LENGTH } from '../errors.js';
import { RemoteError, statusError, toTransportError } from '../errors.js';
import { tryParseJson, type Fetch } from '../http.js';
import type { Answers, CallStatus, ProxyContext, RemoteTasks } from '../tasks/status.js';
import { interfacesOf } from './card.js';
import { toSdk, withoutMarks } from './numbers.js';
import { answerParts } from './questions.js';
import { readReply } from './replies.js';
import { statusOf, type A2aRef } from './status.js';

export interface A2aMessage {
  readonly text?: string;
  readonly data?: Json;
  /** Any other parts, in their 1.0 JSON form. */
  readonly parts?: readonly JsonObject[];
  /** A2A has no field for it, so it goes as `skillId` in the metadata. */
  readonly skill?: string;
  /** The task whose question this answers. */
  readonly taskId?: string;
  readonly contextId?: string;
}

/** How long a first message is still waited for after our call is aborted, to learn which task to cancel. */
const ABORT_GRACE_MS = 5000;
const CANCEL_TIMEOUT_MS = 10_000;
/** JSON-RPC's "method not found", and A2A's "version not supported". */
const WRONG_VERSION_CODES = [-32601, -32009];

/**
 * A client of one A2A agent, 1.0 or 0.3, over JSON-RPC or HTTP+JSON. It wraps the official SDK's client.
 * An error that the agent answers with is thrown as a `RemoteError`, and any other failure as a `TransportError`.
 */
export class A2aClient implements RemoteTasks<A2aRef> {
  /**
   * Sends nothing. Every later request, to whatever URL the card names, goes through `fetch`.
   * @param fallbackUrl For a card that names no URL.
   */
  static async fromCard(card: JsonObject, fetch: Fetch, fallbackUrl?: string): Promise<A2aClient> {
    const options = { fetchImpl: sdkFetch(fetch), legacyCompat: { enabled: true } };
    const factory = new ClientFactory({
      transports: [new JsonRpcTransportFactory(options), new RestTransportFactory(options)],
    });
    // The SDK gets only the interface, since it refuses a card over any member that is missing.
    const [sdk, otherVersion] = interfacesOf(card, fallbackUrl).map(
      (only) => () =>
        factory.createFromAgentCard(
          AgentCard.fromJSON({ supportedInterfaces: [only], capabilities: { extendedAgentCard: true } }),
        ),
    );
    if (!sdk) throw new ToolError('The agent card names no JSON-RPC or HTTP+JSON interface.');
    return new A2aClient(await sdk(), otherVersion);
  }

  private constructor(
    private readonly sdk: Client,
    private readonly otherVersion?: () => Promise<Client>,
  ) {}

  /** Sends the message that starts a call. */
  async start(message: A2aMessage, signal: AbortSignal): Promise<CallStatus<A2aRef>> {
    signal.throwIfAborted();
    const delayed = new AbortController();
    const abortLater = () => setTimeout(() => delayed.abort(signal.reason), ABORT_GRACE_MS).unref();
    signal.addEventListener('abort', abortLater);
    try {
      return statusOf(await this.sendMessage(message, delayed.signal));
    } finally {
      signal.removeEventListener('abort', abortLater);
    }
  }

  async get({ taskId }: A2aRef, { signal }: ProxyContext): Promise<CallStatus<A2aRef>> {
    return statusOf(await this.getTask(taskId, signal));
  }

  async respond(
    { taskId, contextId, ...format }: A2aRef,
    answers: Answers | undefined,
    { signal }: ProxyContext,
  ): Promise<CallStatus<A2aRef>> {
    if (!answers) throw new ToolError('The question was declined.');
    const task = { taskId, contextId };
    const status = statusOf(await this.sendMessage({ ...task, parts: answerParts(format, answers) }, signal));
    // Without a mark this may be the question that was just answered, so the task is read again.
    return status.state === 'asking' && !status.mark ? { state: 'working', ref: task } : status;
  }

  cancel({ taskId }: A2aRef): Promise<Task> {
    const signal = AbortSignal.timeout(CANCEL_TIMEOUT_MS);
    return this.request(
      (sdk) => sdk.cancelTask({ tenant: '', id: taskId, metadata: {} }, { signal }),
      signal,
    );
  }

  /** Asks for an answer at once, so that the task's id is known before the work is done. */
  sendMessage(message: A2aMessage, signal?: AbortSignal): Promise<SendMessageResult> {
    const { text, data, skill, taskId, contextId } = message;
    const parts = [
      ...(text === undefined ? [] : [{ text }]),
      ...(data === undefined ? [] : [{ data }]),
      ...(message.parts ?? []),
    ].map(toSdk);
    const metadata = skill ? { skillId: skill } : undefined;
    const request = SendMessageRequest.fromJSON({
      message: { messageId: randomUUID(), role: 'ROLE_USER', taskId, contextId, parts, metadata },
      configuration: { returnImmediately: true },
      metadata,
    });
    return this.request((sdk) => sdk.sendMessage(request, { signal }), signal);
  }

  getTask(id: string, signal?: AbortSignal): Promise<Task> {
    return this.request((sdk) => sdk.getTask({ tenant: '', id }, { signal }), signal);
  }

  /** The card that the agent shows to authenticated clients, if it has one. */
  async getExtendedCard(): Promise<JsonObject> {
    return (await this.request((sdk) => sdk.getAgentCard())) as unknown as JsonObject;
  }

  /** Many cards claim a version that their agent does not speak. It then knows no such method, and has done nothing. */
  private request<T>(send: (sdk: Client) => Promise<T>, signal?: AbortSignal): Promise<T> {
    const sent = send(this.sdk).catch(async (error: unknown) => {
      if (!this.otherVersion || !isJsonRpcError(error) || !WRONG_VERSION_CODES.includes(error.envelopeCode))
        throw error;
      return send(await this.otherVersion());
    });
    return withOwnErrors(sent, signal);
  }
}

async function withOwnErrors<T>(request: Promise<T>, signal?: AbortSignal): Promise<T> {
  try {
    return await request;
  } catch (cause) {
    signal?.throwIfAborted();
    if (cause instanceof OutboundError || cause instanceof TercetError) throw toTransportError(cause);
    if (!isJsonRpcError(cause) && !isRestError(cause)) throw malformedAnswer('an A2A reply', cause);
    const failure = isJsonRpcError(cause) ? gatewayFailure(cause.message, cause.data) : undefined;
    throw new RemoteError(cause.message.slice(0, MAX_MESSAGE_LENGTH), { failure, cause });
  }
}

/** Lets only A2A's own errors reach the SDK. It reports any other as a plain `Error`, with the status only in its text. */
function sdkFetch(fetch: Fetch): Fetch {
  return async (url, init) => {
    const body = typeof init?.body === 'string' ? withoutMarks(init.body) : undefined;
    const response = await fetch(url, body === undefined ? init : { ...init, body });
    const { ok, status, headers } = response;
    const text = await response.text();
    const reply = tryParseJson(text);
    const isBadRequest = BAD_REQUEST_STATUSES.includes(status);
    if (!ok && !(isA2aError(reply) && (isBadRequest || status === 404 || status === 500))) {
      const detail = reply === undefined ? '' : ` ${text.slice(0, MAX_MESSAGE_LENGTH)}`;
      throw isBadRequest
        ? new RemoteError(`The agent refused the request with status ${status}.${detail}`)
        : statusError(status);
    }
    if (!isObject(reply)) return new Response(text || null, { status, headers });
    const request = tryParseJson(body ?? '{}');
    const read = isObject(request) && request.jsonrpc ? readReply(reply, request) : reply;
    return new Response(JSON.stringify(toSdk(read)), { status, headers });
  };
}

/** A JSON-RPC error, or the google.rpc.Status of the HTTP+JSON binding. */
function isA2aError(body: Json | undefined): boolean {
  return isObject(body) && isObject(body.error) && ('jsonrpc' in body || 'details' in body.error);
}
