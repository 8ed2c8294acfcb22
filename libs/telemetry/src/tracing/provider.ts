import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { defaultResource, detectResources, envDetector } from '@opentelemetry/resources';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, ParentBasedSampler, TraceIdRatioBasedSampler } from '@opentelemetry/sdk-trace';
import { TracerProvider, type SpanExporter } from '@opentelemetry/sdk-trace';
import type { Log } from '#core';
import type { TracingSettings } from './settings.js';

export interface Service {
  readonly name: string;
  readonly version: string;
  readonly parts: readonly string[];
}

/** Retries included. It bounds how long a collector that is down can hold up a stopping process. */
const EXPORT_TIMEOUT = 3000;

export function openProvider(settings: TracingSettings, service: Service, log: Log): TracerProvider {
  const described = resourceFromAttributes({
    'service.name': service.name,
    'service.version': service.version,
    'tercet.parts': service.parts.join(),
  });
  return new TracerProvider({
    resource: defaultResource()
      .merge(described)
      .merge(detectResources({ detectors: [envDetector] })),
    sampler: new ParentBasedSampler({ root: new TraceIdRatioBasedSampler(settings.sample) }),
    spanProcessors: [new BatchSpanProcessor({ exporter: exporterTo(settings, log) })],
  });
}

/** The library keeps a failed export to itself, so each outage is logged here, once. */
function exporterTo({ endpoint, headers }: TracingSettings, log: Log): SpanExporter {
  const url = endpoint.replace(/(?:\/v1\/traces)?\/?$/, '/v1/traces');
  const otlp = new OTLPTraceExporter({ url, headers, timeoutMillis: EXPORT_TIMEOUT });
  let isFailing = false;
  return {
    export: (spans, done) =>
      otlp.export(spans, (result) => {
        const { error } = result;
        if (error && !isFailing)
          log.warn(
            { err: error },
            'Spans are being dropped, as the collector at tracing.endpoint does not take them.',
          );
        isFailing = error !== undefined;
        done(result);
      }),
    shutdown: () => otlp.shutdown(),
  };
}
