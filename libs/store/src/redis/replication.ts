import type { Info } from './info.js';
import { replicatedKey } from './scripts/index.js';

/** A write may wait for the WAIT before its own, and both must fit in the store's timeout. */
const WAIT_MS = 700;

/** Replicas report every second. One that is silent for this long is not waited for, as long as another is. */
const MAX_LAG_SECONDS = 3;

/** A replica as a Sentinel describes it. */
export interface KnownReplica {
  readonly isUp: boolean;
  /** The lowest is promoted first, and 0 never. */
  readonly priority: number;
}

/** How many seconds ago each replica last reported. One that is still copying, or is `redis-cli --rdb`, never has. */
export function replicaLags(info: Info): number[] {
  return Object.entries(info).flatMap(([name, fields = '']) => {
    const lag = /^slave\d+$/.test(name) && /state=online,offset=[1-9]\d*,lag=(\d+)/.exec(fields)?.[1];
    return lag ? Number(lag) : [];
  });
}

/**
 * How many replicas must have a write, so that the one that is promoted has it. WAIT says how many do but not which,
 * so that is all that are in touch, and more than those that a Sentinel would pass over.
 */
export function replicasNeeded(lags: readonly number[], known: readonly KnownReplica[]): number {
  const up = known.filter(({ isUp }) => isUp);
  const first = Math.min(...up.map(({ priority }) => priority || Infinity));
  const canFailOver = known.some(({ priority }) => priority > 0);
  const passedOver = canFailOver ? up.filter(({ priority }) => priority !== first).length : 0;
  return Math.max(lags.filter((lag) => lag < MAX_LAG_SECONDS).length, passedOver + 1);
}

/** Holds back the answers to writes until the replicas have them. */
export class Replication {
  /** 0 where the primary has had no replica. */
  needed = 0;
  /** Whether the last wait was in vain. */
  isBehind = false;
  private current: Promise<unknown> = Promise.resolve();
  private next?: Promise<void>;

  /** @param wait Resolves to the number of replicas that have all that the primary has now. */
  constructor(
    private readonly wait: (replicas: number, ms: number) => Promise<number>,
    private readonly namespace: string,
  ) {}

  /** Resolves once the replicas have all that was written before, by anyone. Calls during one wait share the next. */
  confirm(): Promise<void> {
    if (this.next) return this.next;
    const next = this.current.then(() => {
      this.next = undefined;
      return this.waitOnce();
    });
    this.current = next.catch(() => undefined);
    return (this.next = next);
  }

  private async waitOnce(): Promise<void> {
    const { needed } = this;
    const reached = await this.wait(needed, WAIT_MS);
    this.isBehind = reached < needed;
    if (!this.isBehind) return;
    throw new Error(
      `Writes reached ${reached} of ${needed} replicas within ${WAIT_MS} ms, so a failover could lose them. ` +
        `If this Redis is to have no replica any more, delete the key ${replicatedKey(this.namespace)}.`,
    );
  }
}
