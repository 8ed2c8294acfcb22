import { describeOnBehalfOf, EncodedJson, type Observation } from '#core';
import { combine, filterOf, hashOf } from './bloom-filter.js';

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
  readonly address?: string;
  readonly route?: string;
  readonly reason?: string;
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
  /** A Bloom filter of its request and task ids, and of every `combinationOf` that a search may ask for. */
  readonly filter: string;
}

export interface Body {
  readonly start: number;
  readonly callers: readonly Party[];
  /** The strings that repeat: events, outcomes, shells, tools, addresses, routes and reasons. */
  readonly words: readonly string[];
  /**
   * Eight for each record: the milliseconds after `start`; its place in `callers`; those of its event, outcome, shell,
   * tool and address in `words`; and its duration in hundredths of a millisecond. -1 stands for none.
   */
  readonly numbers: readonly number[];
  /** One for each record. */
  readonly requestIds: readonly string[];
  /** One for each record, unless none is of a task. */
  readonly taskIds: readonly string[];
  /** The fields that few records have, by the record's place. */
  readonly rest: Readonly<Record<number, Rest | undefined>>;
}

type Party = Pick<AuditRecord, 'caller' | 'onBehalfOf' | 'tenant' | 'groups'>;
interface Rest extends Pick<AuditRecord, 'requested' | 'subject' | 'dropped'> {
  /** The places of a refusal's route and reason in `words`. */
  readonly refusal?: readonly [number, number];
}
const NUMBERS_PER_RECORD = 8;

/** Lists the summaries of all segments by their `last`. */
export const SEGMENTS_INDEX = 'audit';
export const summaryKey = (id: string) => `audit/${id}`;
export const bodyKey = (id: string) => `audit/${id}/body`;
export const timePosition = (time: number) => String(Math.max(0, time)).padStart(15, '0');

/** What a filter holds for a record that has no tenant. */
export const NO_TENANT = '';

const ANY = 0;
const termOf = (text: string | undefined) => (text === undefined ? ANY : hashOf(text));

/** What a filter holds if a record has all of these that are given. `party` is a caller or a tenant. */
export const combinationOf = (party?: string, tool?: string, outcome?: string) =>
  combine(termOf(party), termOf(tool), termOf(outcome));

const MAX_RECORDS = 1000;
const MAX_WORDS = MAX_RECORDS * 8;
/** Callers can have hundreds of groups each. */
const MAX_CALLER_CHARACTERS = 128 * 1024;
/** About what a store needs for a segment's keys and index entries. */
const OVERHEAD_BYTES = 700;

interface EncodedSegment {
  readonly summary: Summary;
  readonly body: EncodedJson;
}

/** A segment that is being filled. */
export class Segment {
  length = 0;
  private sealed?: EncodedSegment;
  private readonly callers: Party[] = [];
  private readonly placesOfCaller = new Map<string | undefined, number[]>();
  private readonly words = new Map<string, number>();
  private readonly numbers: number[] = [];
  private readonly requestIds: string[] = [];
  private readonly taskIds: string[] = [];
  private readonly rest: Record<number, Rest> = {};
  private readonly idHashes: number[] = [];
  private readonly combinations = new Set<number>();
  /** The places of each caller, outcome and tool that have come together, as one number. */
  private readonly seen = new Set<number>();
  private callerCharacters = 0;
  private first = Infinity;
  private last = 0;

  constructor(
    readonly id: string,
    readonly start: number,
  ) {}

  get isFull(): boolean {
    return this.length >= MAX_RECORDS || this.callerCharacters >= MAX_CALLER_CHARACTERS;
  }

  add(time: number, event: AuditEvent): void {
    const { requestId = '', taskId, requested, subject, dropped, route, reason, durationMs } = event;
    const outcome = event.denied ? 'denied' : event.outcome;
    const placeOfCaller = this.placeOfCaller(event);
    const placeOfOutcome = this.placeOfWord(outcome);
    const placeOfTool = this.placeOfWord(event.tool);
    this.numbers.push(
      time - this.start,
      placeOfCaller,
      this.placeOfWord(event.event),
      placeOfOutcome,
      this.placeOfWord(event.shell),
      placeOfTool,
      this.placeOfWord(isFromOutside(event) ? undefined : event.address),
      durationMs === undefined ? -1 : Math.round(durationMs * 100),
    );
    const refusal =
      (route ?? reason) ? ([this.placeOfWord(route), this.placeOfWord(reason)] as const) : undefined;
    if ((requested ?? subject ?? dropped ?? refusal) !== undefined)
      this.rest[this.length] = { requested, subject: subject?.id, dropped, refusal };
    this.length = this.requestIds.push(requestId);
    this.taskIds.push(taskId ?? '');

    this.idHashes.push(hashOf(requestId));
    if (taskId !== undefined) this.idHashes.push(hashOf(taskId));
    const together = (placeOfOutcome * MAX_WORDS + placeOfTool + 1) * MAX_RECORDS + placeOfCaller;
    if (requested !== undefined || !this.seen.has(together)) {
      this.seen.add(together);
      this.addCombinations(this.callers[placeOfCaller] ?? {}, event.tool ?? requested, outcome);
    }
    this.first = Math.min(this.first, time);
    this.last = Math.max(this.last, time);
  }

  /** Takes no more records. It waits for the store as one text, which costs the garbage collector far less. */
  seal(): void {
    this.sealed = this.encode();
    for (const column of [this.numbers, this.requestIds, this.taskIds, this.idHashes]) column.length = 0;
  }

  encode(): EncodedSegment {
    if (this.sealed) return this.sealed;
    const { id, start, first, last, callers, numbers, requestIds, rest } = this;
    const words = [...this.words.keys()];
    const taskIds = this.taskIds.some(Boolean) ? this.taskIds : [];
    const body = new EncodedJson({
      start,
      callers,
      words,
      numbers,
      requestIds,
      taskIds,
      rest,
    } satisfies Body);
    const filter = filterOf([...this.idHashes, ...this.combinations]);
    const bytes = Buffer.byteLength(body.text) + filter.length + OVERHEAD_BYTES;
    return { summary: { id, first, last, bytes, filter }, body };
  }

  private placeOfCaller({ caller, subject }: AuditEvent): number {
    const tenant = (subject ?? caller)?.tenant;
    const groups = isFromOutside({ caller, subject }) ? undefined : caller?.groups;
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
    return this.callers.push(party) - 1;
  }

  private placeOfWord(word: string | undefined): number {
    if (word === undefined) return -1;
    let place = this.words.get(word);
    if (place === undefined) this.words.set(word, (place = this.words.size));
    return place;
  }

  /** A caller and a tool may both be in every segment and hardly ever in one record, so the filter holds them together. */
  private addCombinations(
    { caller, tenant = NO_TENANT }: Party,
    tool: string | undefined,
    outcome: string,
  ): void {
    const orAny = (...texts: (string | undefined)[]) => [ANY, ...texts.map(termOf)];
    const [tools, outcomes] = [orAny(tool), orAny(outcome)];
    for (const party of orAny(caller, tenant)) {
      for (const each of tools)
        for (const last of outcomes) this.combinations.add(combine(party, each, last));
    }
  }
}

/** A tenant reads who acted on its tasks, but learns no more of someone from outside it. */
function isFromOutside({ caller, subject = caller }: Pick<AuditEvent, 'caller' | 'subject'>): boolean {
  return subject?.tenant !== caller?.tenant;
}

function isSameList(a?: readonly string[], b?: readonly string[]): boolean {
  return a === b || (a?.length === b?.length && a?.every((item, at) => item === b?.[at]) === true);
}

/** In the order in which they were added. */
export function recordsIn({
  start,
  callers,
  words,
  numbers,
  requestIds,
  taskIds,
  rest,
}: Body): AuditRecord[] {
  return requestIds.map((requestId, place) => {
    const column = (at: number) => numbers[place * NUMBERS_PER_RECORD + at] ?? -1;
    const party = callers[column(1)];
    const { refusal, ...rare } = rest[place] ?? {};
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
      address: words[column(6)],
      route: refusal && words[refusal[0]],
      reason: refusal && words[refusal[1]],
      requestId: requestId || undefined,
      taskId: taskIds[place] === '' ? undefined : taskIds[place],
      durationMs: column(7) < 0 ? undefined : column(7) / 100,
      ...rare,
    };
  });
}
