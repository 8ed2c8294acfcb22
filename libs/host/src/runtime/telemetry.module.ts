import { setTimeout as sleep } from 'node:timers/promises';
import { Module } from '@nestjs/common';
import { Configuration } from '#config';
import { Catalog, type Observation, type Observer, type Tracer } from '#core';
import { Audit, fileOutput, Metrics, openTracer, type Output, type ProcessLog } from '#telemetry';
import { CatalogModule } from './catalog.module.js';
import { LOG } from './context.module.js';
import { Parts } from './parts.module.js';
import { Teardown } from './teardown.js';

/** How long a stopping process waits for whoever reads its log, and for the trace collector. */
const FLUSH_TIMEOUT_MS = 5000;

/** Reports each call and refusal to the metrics and the audit trail. */
export class Telemetry implements Observer {
  readonly metrics = new Metrics();

  constructor(
    readonly audit: Audit,
    readonly tracer?: Tracer,
  ) {}

  observe(observation: Observation): void {
    this.metrics.observe(observation);
    this.audit.observe(observation);
  }

  timeRun(tool: string, ms: number): void {
    this.metrics.timeRun(tool, ms);
  }
}

@Module({
  imports: [CatalogModule],
  providers: [
    { provide: Telemetry, inject: [Configuration, Parts, Catalog, LOG, Teardown], useFactory: openTelemetry },
  ],
  exports: [Telemetry],
})
export class TelemetryModule {}

async function openTelemetry(
  configuration: Configuration,
  parts: Parts,
  catalog: Catalog,
  log: ProcessLog,
  teardown: Teardown,
): Promise<Telemetry> {
  const { tracing, name, version } = configuration.settings;
  const output = auditOutput(configuration, log.output);
  const tracer = tracing && (await openTracer(tracing, { name, version, parts: parts.names }, catalog, log));
  const audit = new Audit(output);

  teardown.add(async () => {
    const written = Promise.all([audit.close(), log.output.drained()]).then(() => true);
    const timeout = sleep(FLUSH_TIMEOUT_MS, false, { ref: false });
    const [isWritten] = await Promise.all([
      Promise.race([written, timeout]),
      Promise.race([tracer?.close(), timeout]),
    ]);
    if (!isWritten)
      console.error('The end of the log, with any audit records in it, is lost: nothing read it.');
  });
  return new Telemetry(audit, tracer);
}

function auditOutput(configuration: Configuration, logOutput: Output): Output | undefined {
  const { enabled, file } = configuration.settings.audit;
  if (!enabled) return undefined;
  if (file === undefined) return logOutput;
  const output = fileOutput(configuration.resolve(file));
  output.write('', ({ message }) => {
    const problem = `audit.file cannot be written (${message}). Name a file in a folder that this user may write to.`;
    throw configuration.error([{ path: ['audit', 'file'], message: problem }]);
  });
  return output;
}
