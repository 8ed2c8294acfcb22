import { z } from 'zod';
import { duration, MAX_TIMER_MS } from '#core';

const delay = duration.pipe(z.number().max(MAX_TIMER_MS, { error: 'expected at most 24d' }));

export const taskSettings = z
  .strictObject({
    wait: delay.prefault('5s').describe('How long a call may run before it becomes a task.'),
    maxWait: delay
      .prefault('25s')
      .describe('The longest that task_get waits, and the wait that handles suggest.'),
    drain: delay.prefault('25s').describe('How long a stopping process waits for running work.'),
    retention: duration.prefault('7d').describe('How long a finished task is kept.'),
    expiry: duration.prefault('7d').describe('How long a question or an approval may be left.'),
    maxAge: duration.prefault('90d').describe('How old a task may be and still be started or resumed.'),
    backoff: duration.prefault('1s').describe('The wait before the first retry. It doubles each time.'),
    workerWait: duration.prefault('1m').describe('How long a task waits for a worker that has its tool.'),
    concurrency: z.int().positive().default(100).describe('The most tasks that one worker runs at once.'),
    encrypt: z.boolean().default(false).describe("Encrypts tasks' payloads in the store, under secrets."),
    allowVolatileStore: z
      .boolean()
      .default(false)
      .describe('Accepts a Redis or PostgreSQL that may lose tasks.'),
  })
  .prefault({});

export type TaskSettings = z.output<typeof taskSettings>;
