import { hostname } from 'node:os';
import { z } from 'zod';
import { duration, size, type Observation, type Observer } from '#core';
import type { Output } from './output.js';
import { onBehalfOfIn } from './trail/segment.js';
import type { AuditTrail } from './trail/trail.js';

export const auditSettings = z
  .strictObject({
    enabled: z.boolean().default(true).describe('Writes a record of every call, refusal and decision.'),
    file: z
      .string()
      .min(1)
      .optional()
      .describe('Appends the records here, instead of writing them with the log.'),
    retention: duration.prefault('30d').describe('How long the store keeps a record. With 0s it gets none.'),
    maxSize: size
      .pipe(z.number().min(2 ** 20, { error: 'expected at least 1MiB' }))
      .prefault('128MiB')
      .describe('How much of the store the records may take. Past that, the oldest go early.'),
  })
  .prefault({});

interface Observed {
  /** Milliseconds since the epoch. */
  readonly time: number;
  readonly observation: Observation;
}

/** A batch is written when it is this old or this long, since a write costs more than a record does. */
const BATCH_MS = 50;
const BATCH_RECORDS = 200;
const RETRY_MS = 1000;

/** Ends each record with the fields that every other line of the log has. */
const LINE_END = `,"level":"info","pid":${process.pid},"hostname":${JSON.stringify(hostname())},"msg":"audit"}\n`;

/**
 * Encodes a whole batch with one `JSON.stringify`, which is faster, and then splits it into lines. Records are flat
 * and quotes in values are escaped, so `},{"time":` occurs only between two records.
 */
function toJsonLines(records: readonly { readonly time: number }[]): string {
  return JSON.stringify(records).slice(1, -2).replaceAll('},{"time":', `${LINE_END}{"time":`) + LINE_END;
}

function lineOf({ time, observation }: Observed) {
  return {
    time,
    event: observation.event,
    outcome: observation.outcome,
    caller: observation.caller?.id,
    onBehalfOf: onBehalfOfIn(observation),
    shell: observation.shell,
    address: observation.event === 'refusal' ? observation.address : undefined,
    tool: observation.tool,
    requested: observation.requested,
    requestId: observation.requestId,
    taskId: observation.taskId,
    durationMs: observation.durationMs && Math.round(observation.durationMs * 100) / 100,
  };
}

/**
 * Writes audit records as lines, and hands them to the stored trail. A call never waits for it: lines that cannot be
 * written are counted, and a line says how many are missing as soon as one can be written again.
 */
export class Audit implements Observer {
  /** Set once the store is open. */
  trail?: Pick<AuditTrail, 'add' | 'dropped'>;
  private batch: Observed[] = [];
  private timer?: NodeJS.Timeout;
  private droppedCount = 0;
  /** Dropped records that no gap record in the trail has reported yet. */
  private unreported = 0;
  private warnedAt = -Infinity;

  /** @param output Without one, nothing is recorded. */
  constructor(private readonly output?: Output) {
    process.on('exit', this.flush);
  }

  get dropped(): number {
    return this.droppedCount + (this.trail?.dropped ?? 0);
  }

  observe(observation: Observation): void {
    if (!this.output) return;
    const batched = this.batch.push({ time: Date.now(), observation });
    if (batched >= BATCH_RECORDS) this.flush();
    else if (batched === 1) this.flushIn(BATCH_MS);
  }

  /** Resolves when every record is written or reported missing. */
  async close(): Promise<void> {
    process.off('exit', this.flush);
    this.flush();
    await this.output?.drained();
    this.flush();
    await this.output?.drained();
    clearTimeout(this.timer);
  }

  private flushIn(ms: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(this.flush, ms).unref();
  }

  readonly flush = (): void => {
    const { batch, unreported } = this;
    const batched = batch.length;
    if (batched + unreported === 0) return;
    this.batch = [];
    this.unreported = 0;
    for (const { time, observation } of batch) this.trail?.add(time, observation);
    const gap = unreported > 0 ? [{ time: Date.now(), event: 'gap', dropped: unreported }] : [];
    this.output?.write(toJsonLines([...gap, ...batch.map(lineOf)]), (reason) => {
      this.droppedCount += batched;
      this.unreported += batched + unreported;
      if (this.batch.length === 0) this.flushIn(RETRY_MS);
      this.warn(reason);
    });
  };

  /** On stderr, since the log may be what is stuck. */
  private warn(reason: Error): void {
    if (performance.now() - this.warnedAt < 60_000) return;
    this.warnedAt = performance.now();
    process.emitWarning(
      `Audit records are being dropped, as the trail cannot be written: ${reason.message}.`,
    );
  }
}
