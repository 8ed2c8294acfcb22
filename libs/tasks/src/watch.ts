import { isFinal, LONGEST_TIMER, type TaskEvent } from '#core';
import { unknownTask } from './ids.js';
import { taskChannel } from './layout.js';
import { persistently } from './outage.js';
import type { TaskRecord } from './record.js';
import type { Services } from './services.js';
import { eventsOf } from './snapshot.js';

const PAGE = 200;

/** Says that a task may have changed. The bus carries no more than that: what changed is read from the store. */
class Bell {
  private rung = false;
  private wake?: () => void;

  readonly ring = (): void => {
    this.rung = true;
    this.wake?.();
  };

  /** Resolves at the first ring since the last time. */
  async next(): Promise<void> {
    if (!this.rung) await new Promise<void>((resolve) => (this.wake = resolve));
    this.rung = false;
  }
}

async function listen({ store }: Services, id: string, signal?: AbortSignal) {
  const bell = new Bell();
  const unsubscribe = await store.subscribe(taskChannel(id), bell.ring);
  signal?.addEventListener('abort', bell.ring);
  const stop = () => {
    signal?.removeEventListener('abort', bell.ring);
    unsubscribe();
  };
  return { bell, stop };
}

export interface Patience {
  readonly ms?: number;
  readonly signal?: AbortSignal;
}

/** The task once `done` holds for it, or as it is when patience runs out. */
export async function waitFor(
  services: Services,
  id: string,
  done: (task: TaskRecord) => boolean,
  { ms, signal }: Patience,
): Promise<TaskRecord> {
  const { bell, stop } = await listen(services, id, signal);
  const time = { isUp: false };
  const expire = () => {
    time.isUp = true;
    bell.ring();
  };
  const timer = ms === undefined ? undefined : setTimeout(expire, Math.min(ms, LONGEST_TIMER));
  try {
    for (;;) {
      const stored = await services.ledger.read(id);
      if (!stored) throw unknownTask(id);
      if (done(stored.value) || time.isUp || signal?.aborted) return stored.value;
      await bell.next();
    }
  } finally {
    clearTimeout(timer);
    stop();
  }
}

export interface Watching {
  readonly id: string;
  readonly after: number;
  readonly signal: AbortSignal;
}

/**
 * Every event after a cursor, in order, until the task's final state or the signal. It outlasts an outage.
 * @param read Reads the task, and throws if it is not there for this watcher.
 */
export async function* watch(
  services: Services,
  read: () => Promise<TaskRecord>,
  { id, after, signal }: Watching,
): AsyncGenerator<TaskEvent, void, undefined> {
  let cursor = await read().then((task) =>
    isFinal(task.state) && task.cursor <= after ? undefined : Math.min(after, task.cursor),
  );
  if (cursor === undefined) return;
  // The log is first read after this, so nothing that happens meanwhile is missed.
  const { bell, stop } = await listen(services, id, signal);
  try {
    while (!signal.aborted) {
      const skip: number = cursor;
      const entries = await persistently(signal, () => services.ledger.entries(id, skip, PAGE));
      yield* eventsOf(entries, skip);
      cursor += entries.length;
      const last = entries.at(-1);
      if (last?.type === 'state' && isFinal(last.state)) return;
      if (entries.length < PAGE) await bell.next();
    }
  } finally {
    stop();
  }
}
