import { context, defaultTextMapGetter, defaultTextMapSetter, propagation } from '@opentelemetry/api';
import { ROOT_CONTEXT, SpanKind, SpanStatusCode, type Span } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { W3CTraceContextPropagator } from '@opentelemetry/core';
import type { TracerProvider } from '@opentelemetry/sdk-trace';
import { TercetError, type Catalog, type Log, type Outcome, type Tracer } from '#core';
import { openProvider, type Service } from './provider.js';
import type { TracingSettings } from './settings.js';

const w3c = new W3CTraceContextPropagator();

/** Spans name the tool, the caller and the outcome, and like audit records hold no argument, result or message. */
export class OtlpTracer implements Tracer {
  private readonly provider: TracerProvider;

  constructor(
    settings: TracingSettings,
    service: Service,
    private readonly catalog: Catalog,
    log: Log,
  ) {
    this.provider = openProvider(settings, service, log);
    // An application with an SDK of its own has set these already, and they stand. Either way the context is
    // shared, so its spans nest in ours, and the MCP client puts our traceparent in what it sends upstream.
    context.setGlobalContextManager(new AsyncLocalStorageContextManager());
    propagation.setGlobalPropagator(w3c);
  }

  trace<T extends Outcome | undefined>(
    phase: 'call' | 'run',
    { origin, request, taskId }: Parameters<Tracer['trace']>[1],
    work: () => Promise<T>,
  ): Promise<T> {
    const tool = this.catalog.entries.has(request.tool) ? request.tool : undefined;
    // Whatever is active when a worker takes a task is some other call's, left on a timer or a connection.
    const ambient = phase === 'run' ? ROOT_CONTEXT : context.active();
    const parent = w3c.extract(ambient, { traceparent: request.traceparent }, defaultTextMapGetter);
    const options = {
      kind: phase === 'run' ? SpanKind.CONSUMER : SpanKind.SERVER,
      attributes: {
        'tercet.tool': tool,
        'tercet.shell': origin.shell,
        'tercet.caller': origin.caller.id,
        'tercet.request_id': origin.requestId,
        'tercet.task_id': taskId,
      },
    };
    const name = tool ? `${phase} ${tool}` : phase;
    return this.provider.getTracer('tercet').startActiveSpan(name, options, parent, async (span) => {
      try {
        const outcome = await work();
        if (outcome?.task) span.setAttribute('tercet.task_id', outcome.task.id);
        if (outcome?.type === 'failure') markFailed(span, outcome.error.code);
        return outcome;
      } catch (error) {
        markFailed(span, error instanceof TercetError ? error.code : 'internal');
        throw error;
      } finally {
        span.end();
      }
    });
  }

  current(): string | undefined {
    const carrier: { traceparent?: string } = {};
    w3c.inject(context.active(), carrier, defaultTextMapSetter);
    return carrier.traceparent;
  }

  /** Sends the spans that are left. A failure to do so is in the log already. */
  close(): Promise<void> {
    return this.provider.shutdown().catch(() => undefined);
  }
}

function markFailed(span: Span, code: string): void {
  span.setAttribute('error.type', code).setStatus({ code: SpanStatusCode.ERROR });
}
