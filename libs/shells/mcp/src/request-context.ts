import { isObject, rpcError, rpcFailure, rpcIdOf, type RpcId } from 'tercet/shell';
import type { CallRequest, Gateway, Json, NoticeLevel, Outcome } from 'tercet/shell';
import { Reporter } from './calls/reporter.js';
import type { ClientCapabilities, McpRequest, RequestMeta } from './envelope.js';
import { ERROR_CODES, McpError, META, MODERN_VERSION, TASKS_EXTENSION } from './protocol.js';
import type { ServerState } from './server.js';
import { DEFAULT_PREFERENCES } from './sessions/preferences.js';
import type { Ability, McpSession } from './sessions/session.js';
import { ACCEPTED, type Channel, type McpResponse } from './transport/channel.js';

/** What to call. The rest of the `CallRequest` comes from the request's context. */
export type CallTarget = Pick<CallRequest, 'tool' | 'input' | 'kind' | 'message' | 'wait'>;

const NO_META: RequestMeta = {};

/** One request as a method sees it, whatever its revision and transport. */
export class RequestContext {
  readonly id: McpRequest['id'];
  readonly meta: RequestMeta;
  readonly gateway: Gateway;
  readonly version: string;
  /** The client has canceled the request, and wants no response. */
  canceled = false;
  // Both are made on first use: most requests need neither.
  private waitController?: AbortController;
  private callController?: AbortController;

  constructor(
    readonly server: ServerState,
    request: McpRequest,
    readonly channel: Channel,
  ) {
    this.id = request.id;
    this.meta = request.params?._meta ?? NO_META;
    this.gateway = channel.gateway;
    this.version = this.meta[META.version] ?? channel.version;
  }

  get modern(): boolean {
    return this.version === MODERN_VERSION;
  }

  /** A 2025 client is asked on the stream of its request, so one that accepts no stream can answer nothing. */
  get abilities(): readonly Ability[] | undefined {
    if (this.modern) return abilitiesOf(this.meta[META.capabilities]);
    return this.channel.canStream ? this.channel.session?.abilities : undefined;
  }

  get hasTasksExtension(): boolean {
    return this.modern && this.meta[META.capabilities]?.extensions?.[TASKS_EXTENSION] !== undefined;
  }

  /** Ends any wait. It aborts when the client has canceled or disconnected, or the server is about to stop. */
  get signal(): AbortSignal {
    return (this.waitController ??= this.linkedController(this.channel.signal)).signal;
  }

  /**
   * Calls a tool, resource or prompt through the gateway, and streams what its handler reports to the client.
   * @throws TercetError if the call is refused.
   */
  async call({ tool, input, kind, message, wait }: CallTarget): Promise<Outcome> {
    const { traceparent, [META.idempotencyKey]: key } = this.meta;
    let reporter: Reporter | undefined;
    const outcome = await this.gateway.call({
      tool,
      input,
      kind,
      message,
      wait,
      listen: this.channel.canStream ? (report) => (reporter ??= new Reporter(this)).send(report) : undefined,
      idempotencyKey: typeof key === 'string' ? key : undefined,
      traceparent: typeof traceparent === 'string' ? traceparent : undefined,
      envelope: this,
      abilities: this.abilities,
      abandoned: () => (this.callController ??= this.linkedController(this.channel.disconnected)).signal,
    });
    if (reporter) await reporter.flushed;
    return outcome;
  }

  notify(method: string, params?: object): void {
    if (!this.canceled) this.channel.send({ jsonrpc: '2.0', method, params });
  }

  /** The least severe level of log message that the client wants, if it wants any. */
  async logLevel(): Promise<NoticeLevel | undefined> {
    if (this.modern) return this.meta[META.logLevel];
    return (await this.server.preferences.get(this.channel.session).catch(() => DEFAULT_PREFERENCES)).level;
  }

  /**
   * Lets `notifications/cancelled`, sent to any replica, cancel this request until `handling` settles.
   * A client with no session cancels by closing the connection.
   */
  cancelable<T>(handling: Promise<T>): Promise<T> {
    const { session } = this.channel;
    if (!session) return handling;
    const unsubscribe = this.server.bus.subscribe(cancelTopic(session, this.id), () => this.cancel());
    handling.then(unsubscribe, unsubscribe);
    return handling;
  }

  /** The response for an error that the method threw. */
  errorResponse(thrown: unknown): McpResponse {
    const response =
      thrown instanceof McpError
        ? this.mcpErrorResponse(thrown)
        : rpcFailure(this.gateway.disclose(thrown), this.id);
    return this.canceled ? ACCEPTED : response;
  }

  private mcpErrorResponse({ code, message, data }: McpError): McpResponse {
    const isBadRequest =
      this.modern && (code === ERROR_CODES.headerMismatch || code === ERROR_CODES.missingCapability);
    return { status: isBadRequest ? 400 : 200, body: rpcError(this.id, { code, message, data }) };
  }

  private cancel(): void {
    this.canceled = true;
    this.waitController?.abort();
    this.callController?.abort();
  }

  private linkedController(parent: AbortSignal | undefined): AbortController {
    const controller = new AbortController();
    if (this.canceled || parent?.aborted) controller.abort();
    else parent?.addEventListener('abort', () => controller.abort(), { once: true });
    return controller;
  }
}

/** Passes `notifications/cancelled` on to the replica that is handling the request. */
export async function forwardCancellation(
  { bus }: ServerState,
  { session }: Channel,
  params: Json | undefined,
): Promise<void> {
  const id = rpcIdOf({ id: isObject(params) && params.requestId });
  if (session && id !== null) await bus.send(cancelTopic(session, id));
}

/** Request ids are unique only within a session. */
function cancelTopic(session: McpSession, requestId: RpcId): string {
  return `cancel ${session.id} ${typeof requestId} ${String(requestId)}`;
}

/** The kinds of question that a client can answer. An `elicitation` that names no mode means forms. */
export function abilitiesOf({ elicitation, sampling, roots }: ClientCapabilities = {}): Ability[] {
  const abilities: Ability[] = [];
  if (elicitation && (elicitation.form ?? !elicitation.url)) abilities.push('form');
  if (elicitation?.url) abilities.push('url');
  if (sampling) abilities.push('sampling');
  if (roots) abilities.push('roots');
  return abilities;
}
