import type { Caller, CallRequest, Outcome, TercetError, View } from '#core';
import type { CallerTasks, Follower } from '#tasks';

export interface TaskFollowers {
  /** Has the shell's `deliver` called with each event after the cursor. Replaces a follower with the same id. */
  put(follower: Follower, cursor: number): Promise<void>;
  list(): Promise<Follower[]>;
  remove(id: string): Promise<void>;
}

/** All that a shell can do for one request: as that caller, on that shell, and as nobody else. */
export interface Gateway {
  readonly caller: Caller;
  readonly requestId: string;
  /** What the caller may use. */
  readonly view: View;
  readonly tasks: CallerTasks;

  /**
   * Calls a tool. The `Idempotency-Key` and `traceparent` headers are applied here, for every shell.
   * @throws TercetError if the call is refused. A tool's own failure is an outcome.
   */
  call(request: CallRequest): Promise<Outcome>;

  /**
   * Comes before a prompt's or a resource's `complete` function runs. The entry's rate limits count these apart from calls.
   * @throws TercetError `rate_limited`
   */
  limitCompletion(name: string): Promise<void>;

  /** The gateway for one of several calls in a request. They share its `Idempotency-Key`, so each adds its place. */
  inBatch(index: number): Gateway;

  /** @throws TercetError `unknown_task` */
  followersOf(taskId: string): Promise<TaskFollowers>;

  /** What may be told of a caught error. One that was not written for callers is logged, and leaves a request id. */
  disclose(error: unknown): TercetError;
}
