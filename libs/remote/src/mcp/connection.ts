import { InFlight, isObject, LONGEST_TIMER, ToolError } from '#core';
import type { Json, JsonObject, JsonSchema, Progress } from '#core';
import { Cutoff } from '#outbound';
import { asFault, RemoteFault } from '../fault.js';
import { ENVELOPE, routingHeaders, withMeta } from './revision.js';
import { Ties, type Candidate } from './ties.js';
import type { Dial, Receiver, Transport } from './transport.js';

/** An error that the server answered with. */
export class RpcError extends ToolError {
  constructor(
    message: string,
    readonly rpcCode?: Json,
  ) {
    super(message);
  }
}

export interface RequestOptions extends Candidate {
  readonly timeout: number;
  /** The tool's input, if it wants any arguments as headers too. */
  readonly headerSchema?: JsonSchema;
  readonly onProgress?: (progress: Progress) => void;
  /** Gives the result of an `elicitation/create` that belongs to this request. */
  readonly onQuestion?: (params: JsonObject) => Promise<JsonObject>;
}

export interface Pending {
  readonly result: Promise<JsonObject>;
  /** Tells the server, and rejects `result` with the reason. */
  cancel(reason: unknown): void;
}

interface Open extends Candidate, Pick<RequestOptions, 'onProgress' | 'onQuestion'> {
  resolve(result: JsonObject): void;
  reject(error: unknown): void;
  readonly timer?: NodeJS.Timeout;
  readonly cutoff?: Cutoff;
}

const UNTIED = 'This question cannot be tied to one call, so it was not passed on.';

/** JSON-RPC with one server, over one transport, for as long as that lasts. */
export class Connection implements Receiver {
  modern = true;
  /** What a server of the earlier revisions wants with every message. */
  headers?: Record<string, string>;
  capabilities: JsonObject = {};
  onNotification?: (method: string, params: JsonObject) => void;
  transport!: Transport;
  private readonly ending = new AbortController();
  private readonly open = new InFlight<Open>();
  private readonly ties = new Ties();

  static async over(dial: Dial): Promise<Connection> {
    const connection = new Connection();
    connection.transport = await dial(connection);
    return connection;
  }

  /** Aborts, with the cause, when it has closed. */
  get ended(): AbortSignal {
    return this.ending.signal;
  }

  start(method: string, given: JsonObject, options: RequestOptions): Pending {
    const { modern, transport } = this;
    const { timeout, headerSchema, caller, taskId, onProgress, onQuestion } = options;
    const cutoff = transport.hasExchanges ? new Cutoff() : undefined;
    const headers = modern && cutoff ? routingHeaders(method, given, headerSchema) : this.headers;
    let id = 0;
    const cancel = (reason: unknown) => this.cancel(id, reason);
    const expire = () => cancel(new RemoteFault(`The server gave no answer within ${timeout} ms.`, true));

    const result = new Promise<JsonObject>((resolve, reject) => {
      if (this.ended.aborted) throw new RemoteFault('The connection has closed.', false);
      const timer = timeout > LONGEST_TIMER ? undefined : setTimeout(expire, timeout);
      id = this.open.add({ caller, taskId, onProgress, onQuestion, resolve, reject, timer, cutoff });
      const params = withMeta(given, modern, onProgress && id);
      transport
        .send({ jsonrpc: '2.0', id, method, params }, { headers, cutoff })
        .catch((error: unknown) => this.spoil(id, error));
    });
    return { result, cancel };
  }

  /** Sends a notification or a response. */
  post(message: JsonObject): Promise<void> {
    return this.transport.send({ jsonrpc: '2.0', ...message }, { headers: this.headers, timeout: 15_000 });
  }

  receive({ id, method, params, result, error }: JsonObject, via?: number): void {
    if (typeof method === 'string') {
      const given = isObject(params) ? params : {};
      if (id === undefined) this.notified(method, given);
      else
        void this.serve(method, given, via).then((answer) => this.post({ id, ...answer }).catch(() => null));
      return;
    }
    const request = this.settle(id as number);
    if (isObject(result)) request?.resolve(result);
    else if (isObject(error) && typeof error.message === 'string')
      request?.reject(new RpcError(error.message, error.code));
    else request?.reject(new RemoteFault('The answer is not a JSON-RPC response.', true));
  }

  spoil(id: number, error: unknown): void {
    const request = this.settle(id);
    if (request?.caller) this.ties.abandoned(request.caller);
    request?.reject(asFault(error));
  }

  closed(error: unknown): void {
    this.ending.abort(asFault(error));
    for (const id of this.open.ids()) {
      const cutoff = this.open.get(id)?.cutoff;
      this.spoil(id, error);
      cutoff?.cut(error);
    }
  }

  async close(): Promise<void> {
    this.closed(new RemoteFault('The connection was closed.', true));
    await this.transport.close();
  }

  /** Takes no more requests, but lets each that is under way find out for itself how it ends. */
  retire(error: unknown): void {
    this.ending.abort(error);
  }

  private cancel(id: number, reason: unknown): void {
    const request = this.open.get(id);
    if (!request) return;
    this.spoil(id, reason);
    request.cutoff?.cut(reason);
    if (this.modern && request.cutoff) return;
    const params = { requestId: id, _meta: this.modern ? ENVELOPE : undefined };
    this.post({ method: 'notifications/cancelled', params }).catch(() => undefined);
  }

  private settle(id: number): Open | undefined {
    const request = this.open.remove(id);
    clearTimeout(request?.timer);
    return request;
  }

  private notified(method: string, params: JsonObject): void {
    if (method !== 'notifications/progress') return this.onNotification?.(method, params);
    const { progressToken, progress, total, message } = params;
    if (typeof progress !== 'number') return;
    this.open.get(progressToken as number)?.onProgress?.({
      done: progress,
      total: typeof total === 'number' ? total : undefined,
      message: typeof message === 'string' ? message : undefined,
    });
  }

  private async serve(method: string, params: JsonObject, via?: number): Promise<JsonObject> {
    if (method === 'ping') return { result: {} };
    if (method !== 'elicitation/create') return { error: { code: -32601, message: 'Method not found.' } };
    const ask = this.ties.find(this.open, params, via)?.onQuestion;
    if (!ask) return { error: { code: -32600, message: UNTIED } };
    return ask(params).then(
      (result) => ({ result }),
      () => ({ error: { code: -32602, message: 'Only a form can be passed on.' } }),
    );
  }
}
