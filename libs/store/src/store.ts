import type {
  Bounds,
  Change,
  Commit,
  Listed,
  Log,
  Losses,
  Presence,
  Put,
  Queue,
  Range,
  Store,
  Stored,
} from '#core';
import { updateRecord, type LogPage, type Updated, type Updater } from '#core';
import {
  ENQUEUED,
  FORMAT_VERSION,
  isRemoval,
  type Driver,
  type DriverContext,
  type LogQuery,
  type Row,
} from './driver.js';
import {
  decodeText,
  encodeBound,
  encodeChanges,
  encodeJob,
  encodeSize,
  encodeText,
  encodeValue,
  requireQueueName,
} from './encoding.js';
import { HealthMonitor } from './health.js';
import { LossDetector } from './loss-detector.js';
import { RenewalHistory } from './renewal-history.js';
import { Subscriptions } from './subscriptions.js';

/** Pages up to this size are read side by side. Larger ones take turns, so that other requests get in between. */
const SMALL_PAGE_BYTES = 256 * 1024;

const NO_LOSSES: Losses = { lastAt: 0, watch: () => Promise.resolve(), onLoss: () => undefined };

/** Implements `Store` on any driver: it validates and encodes requests, and decodes the rows that come back. */
export class DriverBackedStore implements Store {
  readonly formatVersion = FORMAT_VERSION;
  readonly losses: Losses;
  private readonly detector: LossDetector;
  private closing?: Promise<void>;
  private lastLargePage?: Promise<Row>;

  static async open(log: Log, openDriver: (context: DriverContext) => Promise<Driver>): Promise<Store> {
    const health = new HealthMonitor(log);
    const subscriptions = new Subscriptions(log);
    const renewals = new RenewalHistory();
    const driver = await openDriver({
      health,
      onMessage: (channel, message) => subscriptions.dispatch(channel, message),
      onMessagesMissed: () => subscriptions.dispatchGap(),
      onLeaseRenewed: (at) => renewals.record(at),
    });
    health.logOutages(true);
    return new DriverBackedStore(driver, health, subscriptions, renewals, log);
  }

  private constructor(
    private readonly driver: Driver,
    private readonly health: HealthMonitor,
    private readonly subscriptions: Subscriptions,
    private readonly renewals: RenewalHistory,
    log: Log,
  ) {
    this.detector = new LossDetector(
      {
        commit: (changes) => this.apply(changes),
        get: (key) => this.get(key),
        subscribe: (channel, listener) => this.subscribe(channel, listener),
        now: () => this.now(),
      },
      health,
      log,
    );
    this.losses = driver.isLocal ? NO_LOSSES : this.detector;
  }

  async commit(changes: readonly Change[]): Promise<Commit> {
    const newWork =
      this.driver.isNearlyFull &&
      changes.find((change): change is Put => 'isNewWork' in change && !!change.isNewWork);
    // A call that is sent again must still find its task.
    if (newWork && !(await this.get(newWork.put))) throw this.nearlyFull();
    const encoded = encodeChanges(changes);
    const commit = () => this.apply(changes, encoded);
    // The check is a write, which a full store would refuse.
    return isRemoval(encoded) ? commit() : this.detector.guard(commit);
  }

  async get<T>(key: string): Promise<Stored<T> | undefined> {
    const [revision, value] = await this.driver.read({ op: 'get', key: encodeText(key) });
    return value === undefined ? undefined : { revision: Number(revision), value: parse(value) as T };
  }

  update<T>(key: string, change: Updater<T>, lastSeen?: Stored<T> | 'absent'): Promise<Updated<T>> {
    return updateRecord(this, key, change, lastSeen);
  }

  async log<T>(key: string, skip = 0, limit = Infinity): Promise<T[]> {
    const { entries, nextBytes } = await this.logPage<T>(key, skip, SMALL_PAGE_BYTES, limit);
    for (let next = nextBytes; next > 0;) {
      const bytes = Math.max(next, SMALL_PAGE_BYTES);
      const page = await this.logPage<T>(key, skip + entries.length, bytes, limit - entries.length);
      entries.push(...page.entries);
      next = page.nextBytes;
    }
    return entries;
  }

  async logPage<T>(key: string, skip: number, bytes: number, limit = Infinity): Promise<LogPage<T>> {
    const query: LogQuery = {
      op: 'log',
      key: encodeText(key),
      skip: encodeSize(skip),
      limit: encodeSize(limit),
      bytes: encodeSize(bytes),
    };
    const row = await (bytes > SMALL_PAGE_BYTES ? this.readInTurn(query) : this.driver.read(query));
    return { entries: row.slice(1).map(parse) as T[], nextBytes: Number(row[0]) };
  }

  async range<T>(index: string, { above, below, descending, limit }: Range): Promise<Listed<T>[]> {
    const row = await this.driver.read({
      op: 'range',
      index: encodeText(index),
      above: encodeBound(above),
      below: encodeBound(below),
      descending: descending === true,
      limit: encodeSize(limit),
    });
    return Array.from({ length: row.length / 3 }, (_, i) => ({
      position: String(row[i * 3]),
      revision: Number(row[i * 3 + 1]),
      value: parse(row[i * 3 + 2]) as T,
    }));
  }

  async count(index: string, { above, below }: Bounds = {}): Promise<number> {
    const [count] = await this.driver.read({
      op: 'count',
      index: encodeText(index),
      above: encodeBound(above),
      below: encodeBound(below),
    });
    return Number(count);
  }

  subscribe(channel: string, listener: (message?: string) => void): Promise<() => void> {
    return this.subscriptions.subscribe(this.driver, encodeText(channel), listener);
  }

  queue(queue: string): Queue {
    requireQueueName(queue);
    return {
      enqueue: async (id, { delay = 0, priority = 0 } = {}) => {
        await this.driver.enqueue(encodeJob({ queue, id, delay: encodeSize(delay), priority }));
      },
      consume: (deliver, concurrency) =>
        this.driver.consume(queue, (id) => this.detector.afterReports(() => deliver(id)), concurrency),
    };
  }

  readonly presence: Presence = {
    announce: async (id, description) => {
      await this.driver.announce(encodeText(id), encodeValue(description));
    },
    list: async () => {
      const ids = await this.driver.read({ op: 'present', lookback: this.renewals.lookback() });
      return ids.map((id) => decodeText(String(id)));
    },
    describe: async (id) => {
      const lookback = this.renewals.lookback();
      const [description] = await this.driver.read({ op: 'describe', id: encodeText(id), lookback });
      return description === undefined ? undefined : parse(description);
    },
  };

  get maxBytes(): number | undefined {
    return this.driver.maxBytes;
  }

  now(): number {
    return this.driver.now();
  }

  async raiseFormat(): Promise<void> {
    await this.driver.raiseFormat();
  }

  async ping(): Promise<void> {
    await this.commit([]);
    if (this.driver.isNearlyFull) throw this.nearlyFull();
  }

  close(): Promise<void> {
    this.health.logOutages(false);
    return (this.closing ??= this.detector.stop().then(() => this.driver.close()));
  }

  private async apply(changes: readonly Change[], encoded = encodeChanges(changes)): Promise<Commit> {
    const [refused, ...totals] = (await this.driver.commit(encoded)) as [number, ...number[]];
    if (!this.driver.isNearlyFull) this.health.recordWrite();
    if (refused === ENQUEUED) return { applied: true, totals, isEnqueued: true };
    const refusedBy = refused ? changes[refused - 1] : undefined;
    return refusedBy ? { applied: false, refusedBy } : { applied: true, totals };
  }

  private nearlyFull(): Error {
    const fix = 'It takes new tasks again once old ones expire. Give it more room, or lower tasks.retention.';
    return this.health.recordFailure(new Error(`The store is nearly full. ${fix}`));
  }

  /** A failure also fails the reads that wait behind it, so that each does not take its own time to find the outage. */
  private async readInTurn(query: LogQuery): Promise<Row> {
    const read = () => this.driver.read(query);
    const row = (this.lastLargePage = this.lastLargePage?.then(read) ?? read());
    try {
      return await row;
    } finally {
      if (this.lastLargePage === row) this.lastLargePage = undefined;
    }
  }
}

function parse(json: Row[number] | undefined): unknown {
  return JSON.parse(json as string);
}
