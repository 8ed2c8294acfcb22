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

/** Every event after a cursor, in order, until the task's final state or the signal. It outlasts an outage. */
export async function* watch(
  services: Services,
  id: string,
  after: number,
  signal: AbortSignal,
): AsyncGenerator<TaskEvent, void, undefined> {
  const { ledger } = services;
  const { bell, stop } = await listen(services, id, signal);
  try {
    const head = (await ledger.read(id))?.value;
    if (!head || (isFinal(head.state) && head.cursor <= after)) return;
    let cursor = Math.min(after, head.cursor);
    while (!signal.aborted) {
      const entries = await persistently(signal, () => ledger.entries(id, cursor, PAGE));
      yield* eventsOf(entries, cursor);
      cursor += entries.length;
      const last = entries.at(-1);
      if (last?.type === 'state' && isFinal(last.state)) return;
      if (entries.length < PAGE) await bell.next();
    }
  } finally {
    stop();
  }
}
