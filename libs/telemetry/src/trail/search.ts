import { TercetError, type Store } from '#core';
import { hashOf, mayHoldAll } from './bloom-filter.js';
import { bodyKey, combinationOf, NO_TENANT, recordsIn, SEGMENTS_INDEX, timePosition } from './segment.js';
import type { AuditRecord, Body, Summary } from './segment.js';

/** A record must match every field that is given. */
export interface AuditQuery {
  /** Milliseconds since the epoch: from this time on, and before that one. */
  readonly since?: number;
  readonly until?: number;
  readonly caller?: string;
  /** Null for the records that have no tenant. */
  readonly tenant?: string | null;
  /** Also matches a name that was asked for and does not exist. */
  readonly tool?: string;
  readonly outcome?: string;
  readonly request?: string;
  readonly task?: string;
  readonly limit?: number;
  readonly cursor?: string;
}

export interface AuditPage {
  /** Latest first. */
  readonly records: AuditRecord[];
  /** Set if there are more. */
  readonly cursor?: string;
}

const SUMMARIES_PER_READ = 200;
const BODIES_PER_READ = 8;
/** How long a record may take to reach the store. */
const WRITE_DELAY_MS = 3000;

interface Match {
  /** Orders the records of all segments, and is the cursor. */
  readonly position: string;
  readonly record: AuditRecord;
}

/** Reads the summaries from the latest back, and the bodies of those that may match, until the page is certain. */
export async function search(store: Store, query: AuditQuery): Promise<AuditPage> {
  const { since = 0, limit = 50, cursor } = query;
  const latest = Math.min((query.until ?? Infinity) - 1, cursor === undefined ? Infinity : timeOf(cursor));
  const hashes = hashesOf(query);
  const visited = new Set<string>();
  let matches: Match[] = [];
  // One match more than the page holds shows that there is a next page. Anything before that one is of no use.
  const earliest = () => matches[limit]?.record.time ?? since;

  const read = async ({ id }: Summary): Promise<Match[]> => {
    visited.add(id);
    const body = await store.get<Body>(bodyKey(id));
    const [from, records] = [earliest(), body ? recordsIn(body.value) : []];
    return records.flatMap((record, row) => {
      if (record.time < from || record.time > latest || !isMatch(record, query)) return [];
      const position = `${timePosition(record.time)}.${id}.${String(row).padStart(4, '0')}`;
      return cursor === undefined || position < cursor ? { position, record } : [];
    });
  };
  const visit = async (summaries: readonly Summary[]) => {
    const candidates = summaries.filter(
      ({ id, first, filter }) => first <= latest && !visited.has(id) && mayHoldAll(filter, hashes),
    );
    while ((candidates[0]?.last ?? -1) >= earliest()) {
      const found = await Promise.all(
        candidates.splice(0, matches.length > 0 ? BODIES_PER_READ : 2).map(read),
      );
      matches = [...matches, ...found.flat()]
        .sort((a, b) => (a.position < b.position ? 1 : -1))
        .slice(0, limit + 1);
    }
  };
  const scan = async (after: () => number) => {
    for (let below: string | undefined; ;) {
      const range = { above: timePosition(after()), below, descending: true, limit: SUMMARIES_PER_READ };
      const listed = await store.range<Summary>(SEGMENTS_INDEX, range);
      await visit(listed.map(({ value }) => value));
      if (listed.length < SUMMARIES_PER_READ) return;
      below = listed.at(-1)?.position;
    }
  };

  const started = Date.now();
  await scan(earliest);
  // A segment that got a record meanwhile has moved to the top of the index, perhaps from below where the scan was.
  await scan(() => Math.max(earliest(), started - WRITE_DELAY_MS));
  return {
    records: matches.slice(0, limit).map(({ record }) => record),
    cursor: matches.length > limit ? matches[limit - 1]?.position : undefined,
  };
}

function timeOf(cursor: string): number {
  if (/^\d{15}\.[\w-]+\.\d{4}$/.test(cursor)) return Number.parseInt(cursor);
  throw new TercetError('invalid_request', 'The cursor is not one that an earlier page gave.');
}

function hashesOf({ caller, tenant, tool, outcome, request, task }: AuditQuery): number[] {
  const parties = [caller, tenant === null ? NO_TENANT : tenant];
  const ids = [request, task].filter((id) => id !== undefined);
  return [...parties.map((party) => combinationOf(party, tool, outcome)), ...ids.map(hashOf)];
}

function isMatch(record: AuditRecord, query: AuditQuery): boolean {
  return (
    is(query.caller, record.caller) &&
    is(query.tenant, record.tenant ?? null) &&
    is(query.tool, record.tool ?? record.requested) &&
    is(query.outcome, record.outcome) &&
    is(query.request, record.requestId) &&
    is(query.task, record.taskId)
  );
}

const is = (wanted: unknown, value: unknown) => wanted === undefined || wanted === value;
