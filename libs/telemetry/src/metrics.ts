import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Observation, Observer } from '#core';

/** Stands for every name that is not in the catalog, so that callers cannot make new series. */
const UNKNOWN = '(unknown)';

/** A metric whose values are read when it is scraped. */
export interface ScrapedMetric {
  readonly name: string;
  readonly help: string;
  /** One number, or one for each value of `label`. */
  readonly value: number | Readonly<Record<string, number>>;
  readonly label?: string;
}

/** The calls of one tool on one shell, since this process started. */
interface Series {
  readonly tool: string;
  readonly shell: string;
  readonly outcomes: Record<string, number>;
  readonly durations: DurationHistogram;
}

/** Some calls, for the console. Unlike percentiles, the tallies of several processes can be added up. */
export interface Tally {
  calls: number;
  errors: number;
  /** How many runs of a handler took about each time, by `bucketOf`. */
  readonly times: number[];
}

/** With this many buckets for each doubling, a bucket's middle is within 5% of every time in it. */
const BUCKETS_PER_DOUBLING = 8;
const SHORTEST_MS = 0.01;

const bucketOf = (ms: number) => Math.max(0, Math.round(Math.log2(ms / SHORTEST_MS) * BUCKETS_PER_DOUBLING));
export const middleOf = (bucket: number) => SHORTEST_MS * 2 ** (bucket / BUCKETS_PER_DOUBLING);

export const emptyTally = (): Tally => ({ calls: 0, errors: 0, times: [] });

/** Adds to `sum`, and returns it. */
export function addTally(sum: Tally, { calls, errors, times }: Tally): Tally {
  sum.calls += calls;
  sum.errors += errors;
  times.forEach((count, bucket) => addTime(sum, bucket, count));
  return sum;
}

function addTime({ times }: Tally, bucket: number, count = 1): void {
  while (times.length < bucket) times.push(0);
  times[bucket] = (times[bucket] ?? 0) + count;
}

/** A cancel or a rejection is somebody's decision. */
const NOT_ERRORS = new Set(['ok', 'task', 'canceled', 'rejected']);
/** No handler ran for these, so their times would only flatter the percentiles. */
const REFUSALS = new Set(['unknown_tool', 'forbidden', 'invalid_input', 'rate_limited', 'quota_exceeded']);

const CALL_DURATIONS = 'tercet_tool_call_duration_seconds';
const CALL_BUCKETS = [0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 5, 10, 30];

let processMetrics: Registry | undefined;

/** Node's own metrics. Made once, since the monitors of the event loop and of garbage collection cannot be stopped. */
function processRegistry(): Registry {
  if (processMetrics) return processMetrics;
  processMetrics = new Registry();
  collectDefaultMetrics({ register: processMetrics });
  // These are gauges with the names of counters, and are only the sums of other gauges.
  for (const kind of ['handles', 'requests', 'resources'])
    processMetrics.removeSingleMetric(`nodejs_active_${kind}_total`);
  return processMetrics;
}

/** Prometheus metrics. This is the only module that knows the client library. docs/reference/monitoring.md lists them. */
export class Metrics implements Observer {
  private readonly registry = Registry.merge([processRegistry()]);
  readonly contentType = this.registry.contentType;
  /** Calls are counted here and copied out at a scrape, as the library hashes the labels at each increment. */
  private readonly series = new Map<string, Map<string, Series>>();
  private tallies = new Map<string, Tally>();

  private readonly calls = this.counter(
    'tercet_tool_calls_total',
    'Calls by how they were answered: ok, task (a handle was given) or an error code.',
    ['tool', 'protocol', 'outcome'],
  );

  private readonly refusals = this.counter(
    'tercet_refusals_total',
    'HTTP requests that were turned away, by error code.',
    ['protocol', 'reason'],
  );

  private readonly tasks = this.counter(
    'tercet_tasks_finished_total',
    'Tasks that reached a final state: ok, or an error code.',
    ['tool', 'outcome'],
  );

  private readonly taskDurations = new Histogram({
    name: 'tercet_task_duration_seconds',
    help: 'Time from the creation of a task to its final state, waits included.',
    labelNames: ['tool'],
    buckets: [0.1, 1, 5, 15, 60, 300, 900, 3600, 21_600, 86_400],
    registers: [this.registry],
  });

  private readonly actions = this.counter(
    'tercet_task_actions_total',
    'Answers, cancellations, retries, approvals and rejections.',
    ['action'],
  );

  private readonly recoveries = this.counter(
    'tercet_task_recoveries_total',
    'Tasks taken from a process that no longer ran them.',
    ['cause'],
  );

  constructor() {
    // Starts at 0, as Prometheus sees no increase in a series whose first sample is 1.
    for (const cause of ['crash', 'timeout', 'released']) this.recoveries.inc({ cause }, 0);
  }

  observe({ event, tool = UNKNOWN, shell = '', outcome, taskId, durationMs = 0 }: Observation): void {
    if (event === 'call') {
      const series = this.series.get(tool)?.get(shell) ?? this.newSeries(tool, shell);
      series.outcomes[outcome] = (series.outcomes[outcome] ?? 0) + 1;
      series.durations.add(durationMs);
      const tally = this.tallyOf(tool);
      tally.calls++;
      // A task's error and time are counted by whichever process ends it.
      if (taskId !== undefined) return;
      if (!NOT_ERRORS.has(outcome)) tally.errors++;
      if (!REFUSALS.has(outcome)) addTime(tally, bucketOf(durationMs));
    } else if (event === 'task') {
      if (!NOT_ERRORS.has(outcome)) this.tallyOf(tool).errors++;
      this.tasks.inc({ tool, outcome });
      this.taskDurations.observe({ tool }, durationMs / 1000);
    } else if (event === 'refusal') this.refusals.inc({ protocol: shell, reason: outcome });
    else if (event === 'action') this.actions.inc({ action: outcome });
    else if (event === 'recovery') this.recoveries.inc({ cause: outcome });
  }

  timeRun(tool: string, ms: number): void {
    addTime(this.tallyOf(tool), bucketOf(ms));
  }

  /** Each tool's calls since this was last called. */
  takeTallies(): ReadonlyMap<string, Tally> {
    const { tallies } = this;
    this.tallies = new Map();
    return tallies;
  }

  /** @param readings A name that ends in `_total` is a counter, and any other a gauge. */
  render(readings: readonly ScrapedMetric[] = []): Promise<string> {
    this.calls.reset();
    for (const { tool, shell, outcomes } of this.allSeries()) {
      for (const [outcome, count] of Object.entries(outcomes))
        this.calls.inc({ tool, protocol: shell, outcome }, count);
    }

    const scrape = Registry.merge([this.registry]);
    scrape.registerMetric(this.callDurations());
    for (const { name, help, value, label = '' } of readings) {
      const options = { name, help, labelNames: label ? [label] : [], registers: [scrape] };
      const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
      if (typeof value === 'number') metric.inc(value);
      else for (const [key, each] of Object.entries(value)) metric.inc({ [label]: key }, each);
    }
    return scrape.metrics();
  }

  private tallyOf(tool: string): Tally {
    let tally = this.tallies.get(tool);
    if (!tally) this.tallies.set(tool, (tally = emptyTally()));
    return tally;
  }

  private allSeries(): Series[] {
    return [...this.series.values()].flatMap((byShell) => [...byShell.values()]);
  }

  /** A registry accepts any object that has a name and a `get` that returns samples. */
  private callDurations(): Histogram {
    const name = CALL_DURATIONS;
    const help = 'Time until a call was answered, with a result, an error or a handle.';
    const values = this.allSeries().flatMap(({ tool, shell, durations }) =>
      durations.samples(name, { tool, protocol: shell }),
    );
    return { name, get: () => ({ name, help, type: 'histogram', values }) } as unknown as Histogram;
  }

  private newSeries(tool: string, shell: string): Series {
    const series = { tool, shell, outcomes: {}, durations: new DurationHistogram(CALL_BUCKETS) };
    this.series.set(tool, (this.series.get(tool) ?? new Map<string, Series>()).set(shell, series));
    return series;
  }

  /** Also for a feature that counts things of its own. */
  counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }
}

/** One series of a histogram. prom-client's `Histogram` is too slow here: it hashes the labels at each observation. */
class DurationHistogram {
  private totalMs = 0;
  /** One for each bound, and one for what is above them all. */
  private readonly counts: number[];

  /** @param bounds In seconds, rising. */
  constructor(private readonly bounds: readonly number[]) {
    this.counts = [...bounds, Infinity].map(() => 0);
  }

  add(ms: number): void {
    let bucket = 0;
    while (ms / 1000 > (this.bounds[bucket] ?? Infinity)) bucket++;
    this.counts[bucket] = (this.counts[bucket] ?? 0) + 1;
    this.totalMs += ms;
  }

  /** The samples of a Prometheus histogram, as prom-client's registry reads them. */
  samples(name: string, labels: object) {
    let count = 0;
    const buckets = this.counts.map((own, bucket) => ({
      metricName: `${name}_bucket`,
      labels: { le: this.bounds[bucket] ?? '+Inf', ...labels },
      value: (count += own),
    }));
    return [
      ...buckets,
      { metricName: `${name}_sum`, labels, value: this.totalMs / 1000 },
      { metricName: `${name}_count`, labels, value: count },
    ];
  }
}
