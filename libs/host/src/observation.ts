import { setTimeout as sleep } from 'node:timers/promises';
import type { Catalog, Observer, Tracer } from '#core';
import { Audit, fileOutput, Metrics, openTracer, type Output, type Reading } from '#telemetry';
import type { Configuration } from './config/configuration.js';
import type { Core, CoreOptions } from './core.js';
import type { Streams } from './http/streams.js';
import { checkParts } from './parts.js';
import type { Teardown } from './teardown.js';

export interface Telemetry {
  readonly observer: Observer;
  readonly tracer?: Tracer;
  /** `totals()` has the calls of this process. */
  readonly metrics: Metrics;
  /** `recent()` has its last records. */
  readonly audit: Audit;
}

/** How long a stopping process waits for whoever reads its log, and for the collector. */
const PATIENCE = 5000;

/** Open it before whatever it observes, so that it is closed after them. */
export async function openTelemetry(
  { configuration, parts, log }: CoreOptions,
  catalog: Catalog,
  teardown: Teardown,
): Promise<Telemetry> {
  const { tracing, name, version } = configuration.settings;
  const output = auditOutput(configuration, log.output);
  const tracer = tracing && (await openTracer(tracing, { name, version, parts }, catalog, log));
  const audit = new Audit(output);
  const metrics = new Metrics();

  teardown.add(async () => {
    const written = Promise.all([audit.close(), log.output.drained()]).then(() => true);
    const late = sleep(PATIENCE, false, { ref: false });
    const [isWritten] = await Promise.all([
      Promise.race([written, late]),
      Promise.race([tracer?.close(), late]),
    ]);
    if (!isWritten)
      console.error('The end of the log, with any audit records in it, is lost: nothing read it.');
  });

  const observer: Observer = {
    observe(observation) {
      metrics.observe(observation);
      audit.observe(observation);
    },
  };
  return { observer, tracer, metrics, audit };
}

function auditOutput(configuration: Configuration, withLog: Output): Output | undefined {
  const { enabled, file } = configuration.settings.audit;
  if (!enabled) return undefined;
  if (file === undefined) return withLog;
  const output = fileOutput(configuration.resolve(file));
  output.write('', ({ message }) => {
    const problem = `audit.file cannot be written (${message}). Name a file in a folder that this user may write to.`;
    throw configuration.error([{ path: ['audit', 'file'], message: problem }]);
  });
  return output;
}

/** What is measured at a scrape. What the store cannot tell just now is left out, rather than shown as 0. */
export async function takeReadings(core: Core, streams: Streams): Promise<Reading[]> {
  const [ping, ...stored] = await Promise.allSettled([core.store.ping(), ofTasks(core), ofProcesses(core)]);
  return [
    ...stored.flatMap((result) => (result.status === 'fulfilled' ? result.value : [])),
    {
      name: 'tercet_store_up',
      help: 'Whether the store takes writes.',
      value: Number(ping.status === 'fulfilled'),
    },
    { name: 'tercet_open_streams', help: 'Event streams that this process holds open.', value: streams.open },
    {
      name: 'tercet_upstream_up',
      help: 'Whether this process can list and call an upstream.',
      label: 'upstream',
      value: Object.fromEntries(
        core.upstreams.health.map(({ name, state }) => [name, Number(state === 'up')]),
      ),
    },
    {
      name: 'tercet_audit_records_dropped_total',
      help: 'Audit records that could not be written.',
      value: core.audit.dropped,
    },
  ];
}

async function ofTasks({ engine }: Core): Promise<Reading[]> {
  const { states, oldestQueuedMs } = await engine.census();
  return [
    { name: 'tercet_tasks', help: 'Tasks in the store, of all processes.', label: 'state', value: states },
    {
      name: 'tercet_queue_age_seconds',
      help: 'How long the oldest queued task has waited.',
      value: oldestQueuedMs / 1000,
    },
  ];
}

async function ofProcesses({ configuration, engine }: Core): Promise<Reading[]> {
  const value = Object.fromEntries(checkParts(configuration).map((part) => [part, 0]));
  for (const part of (await engine.members()).flatMap(({ parts }) => parts))
    value[part] = (value[part] ?? 0) + 1;
  return [
    {
      name: 'tercet_processes',
      help: 'Live processes on the store that run each part.',
      label: 'part',
      value,
    },
  ];
}
