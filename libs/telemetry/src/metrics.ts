import { collectDefaultMetrics, Counter, Histogram, Registry } from 'prom-client';
import type { Observation, Observer } from '#core';

/** Stands for every name that is not in the catalog, so that callers cannot make new series. */
const UNKNOWN = '(unknown)';

/** Prometheus metrics. This is the only module that knows the client library. */
export class Metrics implements Observer {
  private readonly registry = new Registry();
  readonly contentType = this.registry.contentType;

  private readonly calls = new Counter({
    name: 'tercet_tool_calls_total',
    help: 'Calls by how they were answered: ok, task (a handle was given) or an error code.',
    labelNames: ['tool', 'protocol', 'outcome'],
    registers: [this.registry],
  });

  private readonly durations = new Histogram({
    name: 'tercet_tool_call_duration_seconds',
    help: 'Time until a call was answered, with a result, an error or a handle.',
    labelNames: ['tool', 'protocol'],
    buckets: [0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 5, 10, 30],
    registers: [this.registry],
  });

  constructor() {
    collectDefaultMetrics({ register: this.registry });
  }

  observe({ event, tool = UNKNOWN, shell = '', outcome, durationMs = 0 }: Observation): void {
    if (event !== 'call') return;
    this.calls.inc({ tool, protocol: shell, outcome });
    this.durations.observe({ tool, protocol: shell }, durationMs / 1000);
  }

  render(): Promise<string> {
    return this.registry.metrics();
  }
}
