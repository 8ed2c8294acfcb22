import type { IncomingHttpHeaders } from 'node:http';
import { internalError, TercetError } from '#core';
import type { Caller, CallRequest, Catalog, Log, Origin, Outcome, View } from '#core';
import type { CallerTasks, Engine, Follower } from '#tasks';

export interface Backend {
  readonly catalog: Catalog;
  readonly engine: Engine;
  readonly log: Log;
}

export interface TaskFollowers {
  /** Has the shell's `deliver` called with each event after the cursor. Replaces a follower with the same id. */
  put(follower: Follower, cursor: number): Promise<void>;
  list(): Promise<Follower[]>;
  remove(id: string): Promise<void>;
}

/** All that a shell can do for one request: as that caller, on that shell, and as nobody else. */
export class Gateway {
  readonly #backend: Backend;
  readonly #origin: Origin;
  readonly #headers: IncomingHttpHeaders;

  constructor(backend: Backend, origin: Origin, headers: IncomingHttpHeaders = {}) {
    this.#backend = backend;
    this.#origin = origin;
    this.#headers = headers;
  }

  get caller(): Caller {
    return this.#origin.caller;
  }

  get requestId(): string {
    return this.#origin.requestId;
  }

  /** What the caller may use. */
  get view(): View {
    return this.#backend.catalog.visibleTo(this.#origin.caller, this.#origin.shell);
  }

  get tasks(): CallerTasks {
    return this.#backend.engine.tasksOf(this.#origin);
  }

  /**
   * Calls a tool. The `Idempotency-Key` and `traceparent` headers are applied here, for every shell.
   * @throws TercetError if the call is refused. A tool's own failure is an outcome.
   */
  call(request: CallRequest): Promise<Outcome> {
    const { 'idempotency-key': key, traceparent } = this.#headers;
    if (typeof key === 'string') request = { ...request, idempotencyKey: key };
    if (typeof traceparent === 'string')
      request = { ...request, traceparent: request.traceparent ?? traceparent };
    return this.#backend.engine.invoker.invoke(this.#origin, request);
  }

  /** The gateway for one of several calls in a request. They share its `Idempotency-Key`, so each adds its place. */
  inBatch(index: number): Gateway {
    const key = this.#headers['idempotency-key'];
    if (!key) return this;
    // No header holds a line break, so no single call's key can be the same.
    const headers = { ...this.#headers, 'idempotency-key': `${String(key)}\n${index}` };
    return new Gateway(this.#backend, this.#origin, headers);
  }

  /** @throws TercetError `unknown_task` */
  async followersOf(taskId: string): Promise<TaskFollowers> {
    await this.tasks.get(taskId);
    const followers = this.#backend.engine.followers(this.#origin.shell);
    return {
      put: (follower, cursor) => followers.put(taskId, follower, cursor),
      list: () => followers.list(taskId),
      remove: (id) => followers.remove(taskId, id),
    };
  }

  /** What may be told of a caught error. One that was not written for callers is logged, and leaves a request id. */
  disclose(error: unknown): TercetError {
    if (error instanceof TercetError) return error;
    const { requestId } = this.#origin;
    this.#backend.log.error({ err: error, requestId }, 'A request failed.');
    return internalError(requestId, error);
  }
}
