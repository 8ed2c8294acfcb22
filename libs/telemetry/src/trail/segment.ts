import { describeOnBehalfOf, EncodedJson, type Observation } from '#core';
import { filterOf, hashOf } from './bloom-filter.js';

/*
 * The trail is stored in segments of up to 1,000 records, as a row and index entries for each record would cost more
 * than the call did. A segment is two records of the store: a body, and a summary by which a search skips it.
 * This file is the stored format.
 */

/** A record of the stored trail. docs/reference/audit.md explains the fields. */
export interface AuditRecord {
  readonly time: number;
  readonly event: Observation['event'] | 'gap';
  readonly outcome: string;
  readonly caller?: string;
  readonly onBehalfOf?: string;
  readonly tenant?: string;
  readonly groups?: readonly string[];
  readonly subject?: string;
  readonly shell?: string;
  readonly tool?: string;
  readonly requested?: string;
  readonly requestId?: string;
  readonly taskId?: string;
  readonly durationMs?: number;
  readonly dropped?: number;
}

/** What the trail takes: an observation, or its own note that some are missing. */
export type AuditEvent = Omit<Observation, 'event'> & Pick<AuditRecord, 'event' | 'dropped'>;

/** Who asked another gateway for this call or, in an action, for the task that was acted on. */
export function onBehalfOfIn({ caller, subject = caller }: Pick<AuditEvent, 'caller' | 'subject'>) {
  return subject?.onBehalfOf && describeOnBehalfOf(subject);
}

export interface Summary {
  readonly id: string;
  /** The times of its earliest and its latest record. */
  readonly first: number;
  readonly last: number;
  /** What it counts against `audit.maxSize`. */
  readonly bytes: number;
  /** A Bloom filter of every string that a search may ask for. */
  readonly filter: string;
}

export interface Body {
  readonly start: number;
  readonly callers: readonly Party[];
  /** The strings that repeat: events, outcomes, shells and tools. */
  readonly words: readonly string[];
  /**
   * Seven for each record: the milliseconds after `start`; its place in `callers`; those of its event, outcome, shell
   * and tool in `words`; and its duration in hundredths of a millisecond. -1 stands for none.
   */
  readonly numbers: readonly number[];
  /** One for each record. */
  readonly requestIds: readonly string[];
  /** The fields that few records have, by the record's place. */
  readonly rest: Readonly<Record<number, Rest | undefined>>;
}

type Party = Pick<AuditRecord, 'caller' | 'onBehalfOf' | 'tenant' | 'groups'>;
type Rest = Pick<AuditRecord, 'taskId' | 'requested' | 'subject' | 'dropped'>;
const NUMBERS_PER_RECORD = 7;

/** Lists the summaries of all segments by their `last`. */
export const SEGMENTS_INDEX = 'audit';
export const summaryKey = (id: string) => `audit/${id}`;
export const bodyKey = (id: string) => `audit/${id}/body`;
export const timePosition = (time: number) => String(Math.max(0, time)).padStart(15, '0');

/** What a filter holds for a record that has no tenant. */
export const NO_TENANT = '';

const MAX_RECORDS = 1000;
/** Callers can have hundreds of groups each. */
const MAX_CALLER_CHARACTERS = 128 * 1024;
/** About what a store needs for a segment's keys and index entries. */
const OVERHEAD_BYTES = 700;

/** A segment that is being filled. */
export class Segment {
  private readonly callers: Party[] = [];
  private readonly placesOfCaller = new Map<string | undefined, number[]>();
  private readonly words = new Map<string, number>();
  private readonly numbers: number[] = [];
  private readonly requestIds: string[] = [];
  private readonly rest: Record<number, Rest> = {};
  private readonly hashes: number[] = [];
  private callerCharacters = 0;
  private first = Infinity;
  private last = 0;

  constructor(
    readonly id: string,
    readonly start: number,
  ) {}

  get length(): number {
    return this.requestIds.length;
  }

  get isFull(): boolean {
    return this.length >= MAX_RECORDS || this.callerCharacters >= MAX_CALLER_CHARACTERS;
  }

  add(time: number, event: AuditEvent): void {
    const { requestId = '', taskId, requested, subject, dropped, durationMs } = event;
    this.numbers.push(
      time - this.start,
      this.placeOfCaller(event),
      this.placeOfWord(event.event),
      this.placeOfWord(event.denied ? 'denied' : event.outcome),
      this.placeOfWord(event.shell),
      this.placeOfWord(event.tool),
      durationMs === undefined ? -1 : Math.round(durationMs * 100),
    );
    if ((taskId ?? requested ?? subject ?? dropped) !== undefined)
      this.rest[this.length] = { taskId, requested, subject: subject?.id, dropped };
    this.requestIds.push(requestId);
    this.makeSearchable(requestId);
    this.makeSearchable(taskId);
    this.makeSearchable(requested);
    this.first = Math.min(this.first, time);
    this.last = Math.max(this.last, time);
  }

  encode(): { summary: Summary; body: EncodedJson } {
    const { id, start, first, last, callers, numbers, requestIds, rest } = this;
    const words = [...this.words.keys()];
    const body = new EncodedJson({ start, callers, words, numbers, requestIds, rest } satisfies Body);
    const filter = filterOf(this.hashes);
    const bytes = Buffer.byteLength(body.text) + filter.length + OVERHEAD_BYTES;
    return { summary: { id, first, last, bytes, filter }, body };
  }

  private placeOfCaller({ caller, subject }: AuditEvent): number {
    const tenant = (subject ?? caller)?.tenant;
    // A tenant reads who acted on its tasks, but learns no more of someone from outside it.
    const groups = tenant === caller?.tenant ? caller?.groups : undefined;
    const onBehalfOf = onBehalfOfIn({ caller, subject });
    const places = this.placesOfCaller.get(caller?.id) ?? [];
    for (const place of places) {
      const known = this.callers[place];
      if (known?.onBehalfOf !== onBehalfOf) continue;
      if (known?.tenant === tenant && isSameList(known?.groups, groups)) return place;
    }
    const party = { caller: caller?.id, onBehalfOf, tenant, groups };
    this.placesOfCaller.set(caller?.id, [...places, this.callers.length]);
    for (const group of groups ?? []) this.callerCharacters += group.length;
    this.makeSearchable(caller?.id);
    this.makeSearchable(tenant ?? NO_TENANT);
    return this.callers.push(party) - 1;
  }

  private placeOfWord(word: string | undefined): number {
    if (word === undefined) return -1;
    let place = this.words.get(word);
    if (place === undefined) {
      this.words.set(word, (place = this.words.size));
      this.makeSearchable(word);
    }
    return place;
  }

  private makeSearchable(text: string | undefined): void {
    if (text !== undefined) this.hashes.push(hashOf(text));
  }
}

function isSameList(a?: readonly string[], b?: readonly string[]): boolean {
  return a === b || (a?.length === b?.length && a?.every((item, at) => item === b?.[at]) === true);
}

/** In the order in which they were added. */
export function recordsIn({ start, callers, words, numbers, requestIds, rest }: Body): AuditRecord[] {
  return requestIds.map((requestId, place) => {
    const column = (at: number) => numbers[place * NUMBERS_PER_RECORD + at] ?? -1;
    const party = callers[column(1)];
    return {
      time: start + column(0),
      event: words[column(2)] as AuditRecord['event'],
      outcome: words[column(3)] ?? '',
      caller: party?.caller,
      onBehalfOf: party?.onBehalfOf,
      tenant: party?.tenant,
      groups: party?.groups,
      shell: words[column(4)],
      tool: words[column(5)],
      requestId: requestId || undefined,
      durationMs: column(6) < 0 ? undefined : column(6) / 100,
      ...rest[place],
    };
  });
}
