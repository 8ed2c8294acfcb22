import { TercetError, type Log, type Store } from '#core';
import { addTally, emptyTally, type Metrics, type Tally } from '../metrics.js';
import { floorTo, MINUTE_MS, SAMPLE_MS, summarize, windowStart } from './summary.js';
import type { Readings, Report, TrafficSummary } from './summary.js';

export interface TrafficOptions {
  readonly store: Pick<Store, 'update' | 'range' | 'now'>;
  readonly metrics: Pick<Metrics, 'takeTallies'>;
  /** This process's id in the store's presence list. */
  readonly process: string;
  readonly readings: () => Promise<Readings>;
  readonly log: Log;
}

const INDEX = 'traffic';
const REPORT_TTL_MS = 12 * MINUTE_MS;
const MAX_REPORTS = 10_000;
/** A report has this many of the busiest tools, and as many of those with the most errors. */
const MAX_TOOLS = 40;

/**
 * Shares this process's calls with the others, through the store. A call only adds to a tally in memory. A timer
 * moves the tallies into a report for the current minute, and rewrites that whole, so a retry adds nothing twice.
 * An idle process reports too, or it could not be told from one that is stuck.
 */
export class TrafficRecorder {
  private readonly reports = new Map<number, Report>();
  private readonly unsaved = new Set<Report>();
  /** All the tools of the current minute. */
  private tools = new Map<string, Tally>();
  private readings: Readings = {};
  private collectedAt: number;
  private timer?: NodeJS.Timeout;
  private reporting?: Promise<void>;
  private isClosed = false;

  constructor(private readonly options: TrafficOptions) {
    this.collectedAt = options.store.now();
    this.schedule();
  }

  /** The last ten minutes of every process. While the store is down, those of this one alone. */
  async summarize(): Promise<TrafficSummary & { isOwnOnly: boolean }> {
    const { store, process } = this.options;
    const above = String(windowStart(store.now()));
    const stored = await store.range<Report>(INDEX, { above, limit: MAX_REPORTS }).catch(() => undefined);
    const others = stored?.map(({ value }) => value).filter((report) => report.process !== process) ?? [];
    this.collect();
    return { ...summarize([...others, ...this.reports.values()], store.now()), isOwnOnly: !stored };
  }

  /** Writes all that has been counted so far. It never rejects: what the store does not take waits for the next time. */
  async report(): Promise<void> {
    this.collect();
    this.readings = await this.options.readings();
    await this.save();
  }

  async close(): Promise<void> {
    this.isClosed = true;
    clearTimeout(this.timer);
    await this.reporting;
    this.collect();
    const hasCalls = (report: Report) => report.tools.length > 0;
    if ([...this.unsaved].some(hasCalls)) await this.save();
  }

  /** All processes sample at the same moments of the store's clock, so that their samples can be added up. */
  private schedule(): void {
    if (this.isClosed) return;
    const delay = SAMPLE_MS - (this.options.store.now() % SAMPLE_MS);
    this.timer = setTimeout(() => {
      this.reporting = this.report().then(() => this.schedule());
    }, delay).unref();
  }

  /** Adds the calls since the last time to the sample that was current then. */
  private collect(): void {
    const { store, metrics } = this.options;
    const at = floorTo(SAMPLE_MS, this.collectedAt);
    const report = this.reportFor(floorTo(MINUTE_MS, at));
    let sample = report.samples.find((each) => each.at === at);
    if (!sample) report.samples.push((sample = { at, ...emptyTally() }));
    for (const [tool, tally] of metrics.takeTallies()) {
      addTally(sample, tally);
      const earlier = this.tools.get(tool);
      this.tools.set(tool, earlier ? addTally(earlier, tally) : tally);
    }
    sample.queued = this.readings.queued;
    report.upstreamsDown = this.readings.upstreamsDown;
    report.tools = leadingTools(this.tools);
    report.omitsTools = report.tools.length < this.tools.size;
    report.updatedAt = this.collectedAt = Math.max(this.collectedAt, store.now());
    this.unsaved.add(report);
  }

  private reportFor(minute: number): Report {
    const known = this.reports.get(minute);
    if (known) return known;
    for (const old of this.reports.values()) {
      if (old.minute >= windowStart(minute)) break;
      this.reports.delete(old.minute);
      this.unsaved.delete(old);
    }
    const report = { process: this.options.process, minute, updatedAt: minute, samples: [], tools: [] };
    this.reports.set(minute, report);
    this.tools = new Map();
    return report;
  }

  private async save(): Promise<void> {
    const { store, log } = this.options;
    for (const report of [...this.unsaved]) {
      const position = `${report.minute}.${report.process}`;
      const update = { value: report, indexes: { [INDEX]: position }, ttl: REPORT_TTL_MS, isNewWork: true };
      this.unsaved.delete(report);
      try {
        await store.update(`${INDEX}/${position}`, () => update);
      } catch (err) {
        this.unsaved.add(report);
        // The store logs its own outages.
        if (!(err instanceof TercetError)) log.error({ err }, 'Could not store the figures for the console.');
        return;
      }
    }
  }
}

function leadingTools(tallies: ReadonlyMap<string, Tally>): Report['tools'] {
  const all = [...tallies];
  const mostOf = (count: 'calls' | 'errors') =>
    all.sort(([, a], [, b]) => b[count] - a[count]).slice(0, MAX_TOOLS);
  return [...new Set([...mostOf('calls'), ...mostOf('errors')])];
}
