import type { Caller, CallRequest, Outcome, TercetError, View } from '#core';
import type { CallerTasks, Subscription } from '#tasks';

/** The subscriptions, such as webhooks, that this shell has registered for one task. */
export interface TaskSubscriptions {
  /** Has the shell's `deliver` called with each event after the cursor. Replaces a subscription with the same id. */
  put(subscription: Subscription, cursor: number): Promise<void>;
  list(): Promise<Subscription[]>;
  remove(id: string): Promise<void>;
}

/** Everything that a shell can do for one request. It always acts as that request's caller, on that shell. */
export interface Gateway {
  /** Who sent the request. */
  readonly caller: Caller;
  /** Identifies the request in logs and the audit trail. */
  readonly requestId: string;
  /** What the caller may use. */
  readonly view: View;
  /** The caller's own tasks. */
  readonly tasks: CallerTasks;

  /**
   * Calls a tool. The `Idempotency-Key` and `traceparent` headers are applied here, for every shell.
   * @throws TercetError if the call is refused. A tool's own failure is an outcome.
   */
  call(request: CallRequest): Promise<Outcome>;

  /**
   * Has the upstream of one of the caller's resources announce its changes, until the signal aborts.
   * Resolves once the upstream has been asked, and never rejects.
   */
  subscribe(resource: string, uri: string, signal: AbortSignal): Promise<void>;

  /** The gateway that has only the caller's tools at one of the configuration's `endpoints`, if there is such a one. */
  atEndpoint(name: string): Gateway | undefined;

  /**
   * The gateway for one of several calls in a request. It adds `index` to the request's `Idempotency-Key`, and holds
   * the calls' results together to `limits.result`.
   */
  inBatch(index: number): Gateway;

  /**
   * The subscriptions of one of the caller's tasks.
   * @throws TercetError `unknown_task`
   */
  followersOf(taskId: string): Promise<TaskSubscriptions>;

  /** Makes a caught error safe to send. Anything but a `TercetError` is logged, and replaced by one with the request id. */
  disclose(error: unknown): TercetError;
}
