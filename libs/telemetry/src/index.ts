import type { OtlpTracer } from './otlp-tracer.js';

export { Audit, auditSettings } from './audit.js';
export { logSettings, openLog, type LogSettings, type LogTarget, type ProcessLog } from './log.js';
export { safeError, type LoggedError } from './log-fields.js';
export { Metrics, type ScrapedMetric } from './metrics.js';
export { fileOutput, type Output } from './output.js';
export { tracingSettings } from './tracing-settings.js';
export { TrafficRecorder } from './traffic/recorder.js';
export type { AuditRecord } from './trail/segment.js';
export { AuditTrail } from './trail/trail.js';

/** OpenTelemetry's SDK is loaded here and nowhere else, so a process that does not trace never pays for it. */
export async function openTracer(...args: ConstructorParameters<typeof OtlpTracer>): Promise<OtlpTracer> {
  const loaded = await import('./otlp-tracer.js');
  return new loaded.OtlpTracer(...args);
}
