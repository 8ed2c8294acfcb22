import { z } from 'zod';
import { authenticatedId, type CallerIdentity } from './caller.js';
import type { Add } from './ports/store.js';
import { size } from './units.js';

const count = z.int().positive();

export const limitSettings = z
  .strictObject({
    body: size.prefault('4MiB').describe('The largest request body.'),
    depth: count.default(64).describe('The deepest nesting of JSON in a request.'),
    batch: count.default(50).describe('The most requests in one batch.'),
    result: size
      .prefault('16MiB')
      .describe("The largest result, and the most that a task's partial output adds up to."),
    unfinishedTasks: count.default(10_000).describe('The most unfinished tasks that one caller may have.'),
    storedBytes: size.prefault('1GiB').describe("The most that one caller's tasks and files may hold."),
    streams: count.default(1000).describe('The most streams that one caller may have open on a replica.'),
    taskBytes: size
      .prefault('64MiB')
      .describe("The most that one task's input, steps, output and answers add up to."),
    taskEvents: count.default(10_000).describe("The most events in one task's log."),
  })
  .prefault({});

export type Limits = z.output<typeof limitSettings>;

/** A change to what a caller has stored, which `limits.storedBytes` caps. */
export function storedBytesOf(caller: CallerIdentity, amount: number, max?: number): Add {
  return { add: `bytes/${authenticatedId(caller)}`, amount, max };
}
