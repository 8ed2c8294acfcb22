import type { Listed, Put, Store } from '#core';

export const MOST_FOLLOWERS = 10;
const TURN_TTL = 60_000;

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

  /** Oldest first. */
  async of(taskId: string): Promise<FollowerRecord[]> {
    const listed = await this.store.range<FollowerRecord>(this.taskIndex(taskId), { limit: MOST_FOLLOWERS });
    return listed.map(({ value }) => value);
  }

  /** Stores a record, unless its task has one with that id or has no room. */
  async add(record: FollowerRecord): Promise<'added' | 'exists' | 'full'> {
    // Additions take turns on this key, so that two cannot both have the last place.
    const turn = `follower-turn/${this.shell}/${record.taskId}`;
    for (;;) {
      const revision = (await this.store.get(turn))?.revision ?? 0;
      const others = await this.of(record.taskId);
      if (others.some(({ id }) => id === record.id)) return 'exists';
      if (others.length >= MOST_FOLLOWERS) return 'full';
      const changes = [{ put: turn, revision, value: true, ttl: TURN_TTL }, this.putOf(record, 0)];
      if ((await this.store.commit(changes)).applied) return 'added';
    }
  }

  /** Those of every task that may still have events to deliver. */
  open(above: string | undefined, limit: number): Promise<Listed<FollowerRecord>[]> {
    return this.store.range<FollowerRecord>(this.openIndex, { above, limit });
  }

  /** Stores what `decide` makes of the record as it is now, if anything, and resolves to that. */
  async update(
    key: Key,
    decide: (current: FollowerRecord) => FollowerRecord | undefined,
  ): Promise<FollowerRecord | undefined> {
    for (;;) {
      const stored = await this.store.get<FollowerRecord>(this.keyOf(key));
      const value = stored && decide(stored.value);
      if (!value) return undefined;
      if ((await this.store.commit([this.putOf(value, stored.revision)])).applied) return value;
    }
  }

  async remove(key: Key): Promise<void> {
    const remove = this.keyOf(key);
    for (let stored; (stored = await this.store.get(remove));)
      await this.store.commit([{ remove, revision: stored.revision }]);
  }

  private putOf(value: FollowerRecord, revision: number): Put {
    const { taskId, position, keptUntil } = value;
    const indexes = { [this.taskIndex(taskId)]: position, ...(!keptUntil && { [this.openIndex]: position }) };
    const ttl = keptUntil && Math.max(1, keptUntil - Date.now());
    return { put: this.keyOf(value), revision, value, indexes, ttl };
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
