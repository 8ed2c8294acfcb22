import type { Listed, Store } from '#core';

export const MOST_FOLLOWERS = 10;

/** The right of one process to deliver to a follower, which keeps its events in order. */
export interface DeliveryLease {
  readonly process: string;
  readonly token: string;
  readonly until: number;
}

export interface FollowerRecord {
  readonly id: string;
  readonly taskId: string;
  readonly sealed: string;
  readonly position: string;
  /** The last entry of the task's log that was dealt with. */
  readonly cursor: number;
  /** How often the next event has failed. */
  readonly failures: number;
  /** The last failure is waited out until then. */
  readonly notBefore: number;
  /** Whether the last event was given up on. */
  readonly unreachable?: boolean;
  readonly lease?: DeliveryLease;
  /** Set once there is nothing left to deliver. The record then goes when its task does. */
  readonly keptUntil?: number;
}

type Key = Pick<FollowerRecord, 'taskId' | 'id'>;

/** Where one shell's followers lie in the store: part of the stored format. */
export class FollowerRecords {
  constructor(
    private readonly store: Store,
    private readonly shell: string,
  ) {}

  /** Oldest first. Registrations that race can leave a few more than the limit. */
  async of(taskId: string): Promise<FollowerRecord[]> {
    const listed = await this.store.range<FollowerRecord>(this.taskIndex(taskId), {
      limit: MOST_FOLLOWERS * 2,
    });
    return listed.map(({ value }) => value);
  }

  /** Those of every task that may still have events to deliver. */
  open(above: string | undefined, limit: number): Promise<Listed<FollowerRecord>[]> {
    return this.store.range<FollowerRecord>(this.openIndex, { above, limit });
  }

  /** Stores what `decide` makes of the record as it is now, if anything, and resolves to that. */
  async update(
    key: Key,
    decide: (current: FollowerRecord | undefined) => FollowerRecord | undefined,
  ): Promise<FollowerRecord | undefined> {
    const put = this.keyOf(key);
    for (;;) {
      const { revision = 0, value: current } = (await this.store.get<FollowerRecord>(put)) ?? {};
      const value = decide(current);
      if (!value) return undefined;
      const { taskId, position, keptUntil } = value;
      const indexes = {
        [this.taskIndex(taskId)]: position,
        ...(!keptUntil && { [this.openIndex]: position }),
      };
      const ttl = keptUntil && Math.max(1, keptUntil - Date.now());
      if ((await this.store.commit([{ put, revision, value, indexes, ttl }])).applied) return value;
    }
  }

  async remove(key: Key): Promise<void> {
    const remove = this.keyOf(key);
    for (let stored; (stored = await this.store.get(remove));)
      await this.store.commit([{ remove, revision: stored.revision }]);
  }

  private get openIndex(): string {
    return `following/${this.shell}`;
  }

  private taskIndex(taskId: string): string {
    return `followers/${this.shell}/${taskId}`;
  }

  private keyOf({ taskId, id }: Key): string {
    return `follower/${this.shell}/${taskId}/${id}`;
  }
}
