import { randomBytes } from 'node:crypto';
import { TercetError, type Change, type Log, type Store } from '#core';
import { search, type AuditPage, type AuditQuery } from './search.js';
import { bodyKey, Segment, SEGMENTS_INDEX, summaryKey, timePosition } from './segment.js';
import type { AuditEvent, Summary } from './segment.js';

/** Each category has its own share of `audit.maxSize`, so that a flood of one cannot push out another. */
const SHARES = { decisions: 1 / 8, refusals: 1 / 8, calls: 3 / 4 };
type Category = keyof typeof SHARES;
const CATEGORIES = Object.keys(SHARES) as Category[];

/** The trail outlives tasks, so in a small store it would in time leave no room for any. */
const MAX_SHARE_OF_STORE = 1 / 4;

/** Names both a category's index of segments and its counter of bytes. */
const nameOf = (category: Category) => `audit/${category}`;

function categoryOf({ event, outcome, shell }: AuditEvent): Category {
  if (event === 'refusal') return 'refusals';
  // Callers can answer and cancel their own tasks as fast as they can call.
  const isCallersOwn = shell !== 'admin' && (outcome === 'answered' || outcome === 'canceled');
  return event === 'gap' || (event === 'action' && !isCallersOwn) ? 'decisions' : 'calls';
}

const WRITE_INTERVAL_MS = 1000;
const TRIM_INTERVAL_MS = 60_000;
/** A segment goes when its last record is past retention, so its first may stay this much longer. */
const MAX_SEGMENT_SPAN_MS = 86_400_000;
/** How many segments of each category wait in memory while the store cannot take them. */
const MAX_UNSAVED_SEGMENTS = 50;
/** Each write wakes the store and syncs its disk, so full segments wait for the interval unless there are this many. */
const SEGMENTS_PER_WRITE = 20;
const SEGMENTS_PER_TRIM = 20;

interface Unsaved {
  readonly segment: Segment;
  readonly category: Category;
  /** How many of its records the store has. */
  saved: number;
}

/** The audit trail of all replicas, in the store. Each process fills segments of its own, and rewrites them as they grow. */
export class AuditTrail {
  private readonly open = new Map<Category, Unsaved>();
  private readonly unsaved = new Set<Unsaved>();
  private readonly idPrefix = randomBytes(8).toString('hex');
  private readonly trimTimer: NodeJS.Timeout;
  private segmentCount = 0;
  private writeTimer?: NodeJS.Timeout;
  private writing = Promise.resolve();
  private queuedWrite?: Promise<void>;
  private isTrimDue = true;
  private isFailing = false;
  private droppedCount = 0;
  /** Dropped records that no gap record has reported yet. */
  private unreported = 0;

  constructor(
    private readonly store: Store,
    private readonly settings: { readonly retention: number; readonly maxSize: number },
    private readonly log: Log,
  ) {
    this.trimTimer = setInterval(() => {
      this.isTrimDue = true;
      void this.flush();
    }, TRIM_INTERVAL_MS).unref();
  }

  get dropped(): number {
    return this.droppedCount;
  }

  add(time: number, event: AuditEvent): void {
    const { retention } = this.settings;
    if (retention === 0) return;
    const category = categoryOf(event);
    let open = this.open.get(category);
    if (!open || open.segment.isFull || time - open.segment.start > Math.min(retention, MAX_SEGMENT_SPAN_MS))
      open = this.startSegment(category, time);
    if (open.saved === open.segment.length) this.unsaved.add(open);
    open.segment.add(time, event);
    if (category === 'decisions') void this.flush();
    else this.flushSoon();
  }

  async search(query: AuditQuery): Promise<AuditPage> {
    await this.flush();
    const since = Math.max(query.since ?? 0, Math.floor(this.store.now()) - this.settings.retention);
    return search(this.store, { ...query, since });
  }

  /** Resolves when the records so far have been offered to the store. It never rejects. */
  flush(): Promise<void> {
    return (this.queuedWrite ??= this.writing =
      this.writing.then(() => {
        this.queuedWrite = undefined;
        return this.write();
      }));
  }

  async close(): Promise<void> {
    clearInterval(this.trimTimer);
    if (this.unsaved.size > 0) await this.flush();
    await this.writing;
    clearTimeout(this.writeTimer);
    const lost = [...this.unsaved].reduce((sum, { segment, saved }) => sum + segment.length - saved, 0);
    if (lost > 0) this.log.warn({ lost }, 'The store did not take the last audit records.');
  }

  private flushSoon(): void {
    this.writeTimer ??= setTimeout(() => {
      this.writeTimer = undefined;
      void this.flush();
    }, WRITE_INTERVAL_MS).unref();
  }

  private startSegment(category: Category, time: number): Unsaved {
    const waiting = [...this.unsaved].filter((other) => other.category === category);
    if (waiting[0] && waiting.length >= MAX_UNSAVED_SEGMENTS) this.drop(waiting[0]);
    if (waiting.length >= SEGMENTS_PER_WRITE && !this.isFailing) void this.flush();
    this.open.get(category)?.segment.seal();

    const id = `${this.idPrefix}-${String(this.segmentCount++).padStart(8, '0')}`;
    const open = { segment: new Segment(id, time), category, saved: 0 };
    this.open.set(category, open);
    return open;
  }

  private drop(unsaved: Unsaved): void {
    const count = unsaved.segment.length - unsaved.saved;
    this.unsaved.delete(unsaved);
    this.droppedCount += count;
    this.unreported += count;
  }

  private async write(): Promise<void> {
    const saves = await Promise.allSettled([...this.unsaved].map((unsaved) => this.save(unsaved)));
    try {
      const overfull = new Set(
        saves.map((save) => {
          if (save.status === 'rejected') throw save.reason;
          return save.value;
        }),
      );
      for (const category of CATEGORIES)
        if (this.isTrimDue || overfull.has(category)) await this.trim(category);
      this.isTrimDue = this.isFailing = false;
      this.reportGap();
    } catch (err) {
      this.isFailing = true;
      // The store logs its own outages.
      if (!(err instanceof TercetError)) this.log.error({ err }, 'Could not store the audit trail.');
    }
    if (this.unsaved.size > 0) this.flushSoon();
  }

  /** Writes a whole segment, so that a second attempt adds nothing twice. Gives its category if that is now overfull. */
  private async save(unsaved: Unsaved): Promise<Category | undefined> {
    const { segment, category } = unsaved;
    const { id } = segment;
    const earlier = await this.store.get<Summary>(summaryKey(id));
    const [revision, length] = [earlier?.revision ?? 0, segment.length];
    const { summary, body } = segment.encode();
    const position = `${timePosition(summary.last)}.${id}`;
    const indexes = { [SEGMENTS_INDEX]: position, [nameOf(category)]: position };
    const commit = await this.store.commit([
      { put: summaryKey(id), revision, value: summary, indexes },
      { put: bodyKey(id), revision, value: body },
      { add: nameOf(category), amount: summary.bytes - (earlier?.value.bytes ?? 0) },
    ]);
    if (!commit.applied) return undefined;
    unsaved.saved = length;
    if (length === segment.length) this.unsaved.delete(unsaved);
    return this.excess(category, commit.totals) > 0 ? category : undefined;
  }

  /** Removes a category's oldest segments while they are past retention, or it is past its share. */
  private async trim(category: Category): Promise<void> {
    const { store, settings } = this;
    const name = nameOf(category);
    const expired = store.now() - settings.retention;
    for (;;) {
      const oldest = await store.range<Summary>(name, { limit: SEGMENTS_PER_TRIM });
      if (oldest.length === 0) return;
      const counted = await store.commit([{ add: name, amount: 0 }]);
      const excess = counted.applied ? this.excess(category, counted.totals) : 0;
      const removals: Change[] = [];
      let freed = 0;
      for (const { revision, value } of oldest) {
        if (value.last >= expired && freed >= excess) break;
        removals.push({ remove: summaryKey(value.id), revision }, { remove: bodyKey(value.id), revision });
        freed += value.bytes;
      }
      if (freed === 0) return;
      // A refusal means that another process is at it.
      const { applied } = await store.commit([...removals, { add: name, amount: -freed }]);
      if (!applied || removals.length < SEGMENTS_PER_TRIM * 2) return;
    }
  }

  private excess(category: Category, [bytes = 0]: readonly number[]): number {
    const maxSize = Math.min(this.settings.maxSize, (this.store.maxBytes ?? Infinity) * MAX_SHARE_OF_STORE);
    return bytes - maxSize * SHARES[category];
  }

  private reportGap(): void {
    const dropped = this.unreported;
    if (dropped === 0) return;
    this.unreported = 0;
    this.add(Date.now(), { event: 'gap', outcome: 'dropped', dropped });
  }
}
