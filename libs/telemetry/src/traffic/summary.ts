import { addTally, emptyTally, middleOf, type Tally } from '../metrics.js';

export const SAMPLE_MS = 5000;
export const MINUTE_MS = 60_000;
const WINDOW_MS = 10 * MINUTE_MS;
/** How long after a sample's end the other processes may still be writing it. */
const WRITE_DELAY_MS = 1000;
/** A process that has not reported for this long is missing from the figures. */
const LATE_MS = 3 * SAMPLE_MS;
const LISTED_TOOLS = 8;

/** What a process reads of its state at each sample. */
export interface Readings {
  /** Absent if the store was down. */
  readonly queued?: number;
  readonly upstreamsDown?: readonly string[];
}

/** One minute of one process, as it is stored. */
export interface Report {
  readonly process: string;
  readonly minute: number;
  updatedAt: number;
  readonly samples: (Tally & { readonly at: number; queued?: number })[];
  tools: (readonly [string, Tally])[];
  omitsTools?: boolean;
  upstreamsDown?: readonly string[];
}

export type TrafficSummary = ReturnType<typeof summarize>;

export const floorTo = (step: number, time: number) => time - (time % step);

/** Reports are by the minute, so the window is from ten to eleven minutes long. */
export const windowStart = (now: number) => floorTo(MINUTE_MS, now - WINDOW_MS);

/** Adds up the reports of any number of processes. */
export function summarize(all: readonly Report[], now: number) {
  const reports = all.filter(({ minute }) => minute >= windowStart(now));
  const samples = reports.flatMap((report) => report.samples);
  const tools = [...groupBy(reports.flatMap(({ tools }) => tools))].map(([name, tallies]) => ({
    name,
    tallies,
    calls: sumOf(tallies, 'calls'),
    errors: sumOf(tallies, 'errors'),
  }));
  const mostOf = (count: 'calls' | 'errors') =>
    tools
      .filter((tool) => tool[count] > 0)
      .sort((a, b) => b[count] - a[count])
      .slice(0, LISTED_TOOLS)
      .map(({ name, tallies }) => ({ name, ...figuresOf(tallies) }));
  return {
    since: windowStart(now),
    total: figuresOf(samples),
    points: pointsOf(samples, now),
    busiest: mostOf('calls'),
    failing: mostOf('errors'),
    /** Whether a tool may have had more calls than the two lists say. */
    omitsTools: reports.some(({ omitsTools }) => omitsTools),
    /** A process that started before this time and is not among `reporting` is missing from the figures. */
    dueAt: now - LATE_MS,
    reporting: [...groupBy(reports.map((report) => [report.process, report]))].flatMap(([id, own]) => {
      const { updatedAt, upstreamsDown = [] } = own.reduce((a, b) => (a.updatedAt > b.updatedAt ? a : b));
      const calls = sumOf(
        own.flatMap((report) => report.samples),
        'calls',
      );
      return updatedAt > now - LATE_MS ? { id, calls, upstreamsDown } : [];
    }),
  };
}

/** One point for each interval that is over, with rates per second. */
function pointsOf(samples: Report['samples'], now: number) {
  const byEnd = groupBy(samples.map((sample) => [sample.at + SAMPLE_MS, sample]));
  return [...byEnd]
    .filter(([end]) => end <= now - WRITE_DELAY_MS)
    .sort(([a], [b]) => a - b)
    .map(([at, group]) => {
      const { calls, errors, p95 } = figuresOf(group);
      const queued = group.findLast((sample) => sample.queued !== undefined)?.queued;
      return { at, calls: (calls * 1000) / SAMPLE_MS, errors: (errors * 1000) / SAMPLE_MS, p95, queued };
    });
}

/** The percentiles are in milliseconds, and absent if no handler ran. */
function figuresOf(tallies: readonly Tally[]) {
  const { calls, errors, times } = tallies.reduce(addTally, emptyTally());
  const runs = times.reduce((sum, count) => sum + count, 0);
  const percentile = (percent: number) => {
    let seen = 0;
    const bucket = times.findIndex((count) => (seen += count) * 100 >= runs * percent);
    return runs > 0 ? middleOf(bucket) : undefined;
  };
  return { calls, errors, p50: percentile(50), p95: percentile(95), p99: percentile(99) };
}

function sumOf(tallies: readonly Tally[], count: 'calls' | 'errors'): number {
  return tallies.reduce((sum, tally) => sum + tally[count], 0);
}

function groupBy<Key, Value>(entries: readonly (readonly [Key, Value])[]): Map<Key, Value[]> {
  const groups = new Map<Key, Value[]>();
  for (const [key, value] of entries) {
    const group = groups.get(key);
    if (group) group.push(value);
    else groups.set(key, [value]);
  }
  return groups;
}
