import { randomBytes } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import type { Gateway } from 'tercet/shell';
import {
  internalError,
  TercetError,
  viewOf,
  type Caller,
  type CallRequest,
  type Catalog,
  type Limits,
  type Log,
  type Origin,
  type Outcome,
  type View,
} from '#core';
import type { CallerTasks, Engine } from '#tasks';
import { Batch } from './batch.js';

export interface GatewayDependencies {
  readonly catalog: Catalog;
  readonly engine: Engine;
  readonly log: Log;
  readonly limits: Limits;
}

/** What a gateway needs to know of the HTTP request that it serves. */
export interface RequestDetails {
  readonly headers: IncomingHttpHeaders;
  readonly retain?: CallRequest['retain'];
  /** Set for one call of a batch. */
  readonly batch?: Batch;
}

const processTag = randomBytes(6).toString('hex');
let requests = 0;

/** Unique across replicas, and cheaper than a UUID. */
export function nextRequestId(): string {
  return `${processTag}-${(++requests).toString(36)}`;
}

/** What a shell calls for one request: the engine and the catalog, bound to that request's caller and shell. */
export class CallerGateway implements Gateway {
  readonly #dependencies: GatewayDependencies;
  readonly #origin: Origin;
  readonly #details: RequestDetails;
  #batch?: Batch;

  constructor(dependencies: GatewayDependencies, origin: Origin, details: RequestDetails = { headers: {} }) {
    this.#dependencies = dependencies;
    this.#origin = origin;
    this.#details = details;
  }

  get caller(): Caller {
    return this.#origin.caller;
  }

  get requestId(): string {
    return this.#origin.requestId;
  }

  get view(): View {
    return viewOf(this.#origin, this.#dependencies.catalog);
  }

  get tasks(): CallerTasks {
    return this.#dependencies.engine.tasksOf(this.#origin);
  }

  call(request: CallRequest): Promise<Outcome> {
    const { headers, retain, batch } = this.#details;
    const { 'idempotency-key': key, traceparent } = headers;
    if (typeof key === 'string') request = { ...request, idempotencyKey: key };
    if (typeof traceparent === 'string')
      request = { ...request, traceparent: request.traceparent ?? traceparent };
    if (retain) request = { ...request, retain };
    if (batch) return this.#callInBatch(batch, request);
    return this.#dependencies.engine.pipeline.admit(this.#origin, request);
  }

  #callInBatch(batch: Batch, request: CallRequest): Promise<Outcome> {
    return batch.run(() => this.#dependencies.engine.pipeline.admit(this.#origin, request));
  }

  async subscribe(resource: string, uri: string, signal: AbortSignal): Promise<void> {
    const entry = this.view.find(resource) && this.#dependencies.catalog.entries.get(resource);
    await entry?.subscribe?.(uri, this.caller, signal);
  }

  atEndpoint(endpoint: string): Gateway | undefined {
    if (!this.#dependencies.catalog.endpoints.has(endpoint)) return undefined;
    return new CallerGateway(this.#dependencies, { ...this.#origin, endpoint }, this.#details);
  }

  inBatch(index: number): Gateway {
    const batch = (this.#batch ??= new Batch(this.#dependencies.limits.result, this.#origin.memory));
    const { headers, retain } = this.#details;
    const key = headers['idempotency-key'];
    // No header holds a line break, so no single call's key can be the same.
    const own = key ? { ...headers, 'idempotency-key': `${String(key)}\n${index}` } : headers;
    const origin = { ...this.#origin, memory: batch };
    return new CallerGateway(this.#dependencies, origin, { headers: own, retain, batch });
  }

  async followersOf(taskId: string): ReturnType<Gateway['followersOf']> {
    await this.tasks.get(taskId);
    const subscriptions = this.#dependencies.engine.subscriptions(this.#origin.shell);
    return {
      put: (subscription, cursor) => subscriptions.put(taskId, subscription, cursor),
      list: () => subscriptions.list(taskId),
      remove: (id) => subscriptions.remove(taskId, id),
    };
  }

  disclose(error: unknown): TercetError {
    if (error instanceof TercetError) return error;
    const { requestId } = this.#origin;
    this.#dependencies.log.error({ err: error, requestId }, 'A request failed.');
    return internalError(requestId, error);
  }
}
