import { setTimeout as sleep } from 'node:timers/promises';
import { TercetError, type Log } from '#core';

const RETRY_INTERVAL = 500;

export function isOutage(error: unknown): boolean {
  return error instanceof TercetError && error.code === 'unavailable';
}

/** Repeats `work` until the store serves it, or `signal` aborts. */
export async function persistently<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (!isOutage(error) || signal.aborted) throw error;
      await sleep(RETRY_INTERVAL);
    }
  }
}

/** Handles the failure of work that the sweeper would make up for. The store logs its own outages. */
export function logFault(log: Log, doing: string): (error: unknown) => void {
  return (err) => {
    if (!isOutage(err)) log.error({ err }, `Could not ${doing}.`);
  };
}
