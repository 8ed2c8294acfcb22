import { setTimeout } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { backoff, TercetError } from '#core';
import { TransportError } from '../errors.js';

export interface FollowOptions<Task> {
  /** Reads the task again. */
  readonly get: (last: Task) => Promise<Task>;
  /** Whether to go on waiting. */
  readonly isPending: (task: Task) => boolean;
  /** Called before each pause, for example to show progress. */
  readonly onPending?: (task: Task) => void;
  /** The interval that the pauses grow to. The default is 1 s, which a Tercet gateway asks for. */
  readonly pollMs?: (task: Task) => number;
  /** For how long `get` may keep failing with a `TransportError` or a 429. By default the first one is thrown. */
  readonly maxOutageMs?: number;
  readonly sleep?: (ms: number) => Promise<unknown>;
}

const MIN_PAUSE_MS = 25;
const MAX_PAUSE_MS = 30_000;
/** An approval can take days, and each poll is a call in the other server's audit trail and rate limits. */
const PAUSE_PER_UNCHANGED_MS = 1 / 20;

/**
 * Polls a task on another server until it is no longer pending. The pauses start short and double. While the task does
 * not change, they grow beyond `pollMs`.
 */
export async function followTask<Task>(known: Task, options: FollowOptions<Task>): Promise<Task> {
  const { get, isPending, onPending, pollMs = () => 1000, maxOutageMs = 0, sleep = setTimeout } = options;
  let task = known;
  let reachedAt = Date.now();
  let changedAt = reachedAt;
  for (let polls = 1; isPending(task); polls++) {
    onPending?.(task);
    const unchangedPause = Math.floor((Date.now() - changedAt) * PAUSE_PER_UNCHANGED_MS);
    const longest = Math.min(Math.max(pollMs(task), unchangedPause, MIN_PAUSE_MS), MAX_PAUSE_MS);
    await sleep(backoff(polls, { first: MIN_PAUSE_MS, longest }));
    try {
      const last = task;
      task = await get(last);
      reachedAt = Date.now();
      if (!isDeepStrictEqual(task, last)) changedAt = reachedAt;
    } catch (error) {
      const isLimited = error instanceof TercetError && error.code === 'rate_limited';
      if (!(error instanceof TransportError || isLimited) || Date.now() - reachedAt >= maxOutageMs)
        throw error;
      if (error.retryAfterMs) await sleep(Math.min(error.retryAfterMs, maxOutageMs));
    }
  }
  return task;
}
