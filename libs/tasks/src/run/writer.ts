import { randomUUID } from 'node:crypto';
import {
  authenticatedId,
  MemoryBudget,
  TercetError,
  type Guarded,
  type Limits,
  type Log,
  type Part,
  type Progress,
  type Waiting,
} from '#core';
import type { Clock, Timer } from '../clock.js';
import type { Action, Ending } from '../model/machine.js';
import type { ExpectEntry, RunEntry, StepEntry, StoredResult } from '../model/log.js';
import type { TaskRecord, Terms } from '../model/record.js';
import type { NewTask } from '../store/factory.js';
import { isOutage, logFailure, retryOutages } from '../store/outage.js';
import type { StoredTask, TaskRepository } from '../store/repository.js';
import type { Claims } from './claims.js';
import { sizeOf, WriteBuffer } from './write-buffer.js';

/** Progress and output are saved less often as the log grows, so that a day's work fits in `limits.taskEvents`. */
const SAVE_DELAY_PER_ENTRY_MS = 5;
/** Once the log has this many entries, pieces of output that are saved together share one. */
const MAX_SEPARATE_OUTPUTS = 200;
/** Every write repeats the list, and a crash needs only to find that it is not empty. */
const MAX_LISTED_OPEN_STEPS = 20;

/** A commit encodes its entries several times over, so those past this size wait for room to do that. */
const LARGE_COMMIT_BYTES = 256 * 1024;
const COPIES_IN_COMMIT = 4;
const largeCommits = MemoryBudget.ofHeap(1 / 16);

export interface RunWriterOptions {
  readonly tasks: TaskRepository;
  readonly claims: Claims;
  readonly clock: Clock;
  readonly limits: Pick<Limits, 'result' | 'taskEvents' | 'taskBytes'>;
  readonly log: Log;
  /** Aborts when the engine has stopped, which ends the wait for a store that is down. */
  readonly stopped: AbortSignal;
}

export interface ClaimOptions {
  readonly retryOutage: boolean;
  /** The worker starts nothing else until `endSolo`. */
  readonly solo?: boolean;
}

/**
 * All that one run writes to its task. Until the run has a claim, entries are only buffered, which is how a quick
 * call touches no store. After that they are written in order, and retried through an outage.
 */
export class RunWriter {
  /** Steps that may not run twice, started and not finished. */
  readonly openSteps = new Set<string>();
  /** The time spent in recorded waits that are over. The sweeper allows for it. */
  waitedMs?: number;
  private lazyToken?: string;
  private stored?: StoredTask;
  private readonly buffer: WriteBuffer;
  private solo = false;
  private nextSave?: Promise<void>;
  private progress?: Progress;
  private waiting?: Waiting;
  private outputBytes = 0;
  private lastWrite: Promise<unknown> = Promise.resolve();
  private timer?: Timer;

  /** @param onLost Called on finding that the task is not, or no longer, this run's. */
  constructor(
    private readonly options: RunWriterOptions,
    readonly onLost: () => void,
  ) {
    this.buffer = new WriteBuffer(options.limits.taskBytes);
  }

  /** Names this run in its claim. Most calls are never stored, and need none. */
  get token(): string {
    return (this.lazyToken ??= randomUUID());
  }

  /** The task as this run last saw it, once it is stored. */
  get task(): TaskRecord | undefined {
    return this.stored?.value;
  }

  /** What is not saved yet: everything, for a call that is not stored. */
  get buffered(): readonly RunEntry[] {
    return this.buffer.entries;
  }

  get holdsClaim(): boolean {
    return this.task?.claim?.token === this.token;
  }

  /**
   * The one way in which a task becomes `running`. A queued task is claimed as it was read. A new one is created
   * with the claim on it, and with all that was buffered. If someone else got there first, `onLost` is called.
   */
  claim(task: StoredTask | NewTask, terms: Terms, { retryOutage, solo }: ClaimOptions): Promise<void> {
    const { tasks, claims, clock, stopped } = this.options;
    const start: Action = {
      type: 'start',
      terms,
      claim: { process: claims.process, token: this.token, writes: 0, solo },
    };
    this.solo = solo === true;
    claims.add(this.token, this);
    return this.inOrder(async () => {
      const append = this.nextAppend();
      const commit = () =>
        'opening' in task ? tasks.create(task, [start, append]) : tasks.applyIfUnchanged(task, start);
      try {
        this.stored = (await (retryOutage ? retryOutages(clock, stopped, commit) : commit())).stored;
      } catch (error) {
        claims.remove(this.token);
        if (isOutage(error)) claims.inDoubt = true;
        throw error;
      }
      this.buffer.remove(append.entries.length);
      if (!this.holdsClaim) this.onLost();
      else if (this.buffer.length > 0 || this.progress) this.saveSoon();
    });
  }

  /**
   * @param promised How many entries are still to come, from steps in flight.
   * @throws TercetError `too_large` when the task's log has no room for another entry like its largest so far.
   */
  checkRoom(promised = 0): void {
    const { taskEvents } = this.options.limits;
    if (this.logLength + promised >= taskEvents) {
      throw new TercetError(
        'too_large',
        `The task's log is at its limit of ${taskEvents} events (limits.taskEvents).`,
      );
    }
    this.buffer.checkFits(this.task, this.buffer.largest);
  }

  /** @throws TercetError `too_large` if the task has no room for a step's result. */
  checkBytes(result: StoredResult): void {
    this.buffer.checkFits(this.task, sizeOf(result));
  }

  addStep(step: StepEntry): void {
    this.buffer.addStep(step, this.openSteps.delete(step.name));
  }

  /** Lets replays skip Nest's guards. Says whether there was anything to add. */
  addGuards({ added }: Guarded = {}): boolean {
    if (added !== undefined) this.buffer.add({ type: 'guards', added }, Buffer.byteLength(added));
    return added !== undefined;
  }

  addExpect(entry: ExpectEntry): void {
    this.buffer.add(entry, JSON.stringify(entry).length);
  }

  /** Says what the run waits for while it stays in memory, or that it no longer does. */
  setWaiting(waiting: Waiting | undefined): void {
    if (waiting === this.waiting) return;
    this.waiting = waiting;
    this.saveSoon();
  }

  addProgress(progress: Progress): void {
    this.progress = progress;
    this.saveSoon();
  }

  addOutput(parts: readonly Part[]): void {
    const { result } = this.options.limits;
    const bytes = sizeOf({ parts });
    this.outputBytes += bytes;
    if (this.outputBytes > result) {
      throw new TercetError(
        'too_large',
        `The partial output is past the limit of ${result} bytes (limits.result).`,
      );
    }
    this.buffer.checkFits(this.task, bytes);
    if (this.logLength < MAX_SEPARATE_OUTPUTS || !this.buffer.extendOutput(parts, bytes)) {
      this.checkRoom();
      this.buffer.add({ type: 'output', parts: [...parts] }, bytes);
    }
    this.saveSoon();
  }

  /** The worker is starting other tasks again, so a crash from now on says nothing about this one. */
  endSolo(): void {
    if (!this.solo) return;
    this.solo = false;
    this.save().catch(logFailure(this.options.log, 'save a task'));
  }

  /** Writes what is buffered, if the call is stored. Saves that are asked for during one write share the next. */
  save(): Promise<void> {
    return (this.nextSave ??= this.inOrder(() => {
      this.nextSave = undefined;
      return this.flush();
    }));
  }

  /** Writes what is buffered and the run's ending, which gives up the claim. */
  finish(ending: Ending, isHandlerRunning: () => boolean): Promise<void> {
    return this.inOrder(() => this.flush(ending, isHandlerRunning())).finally(() =>
      this.options.claims.remove(this.token),
    );
  }

  verify(): Promise<void> {
    return this.inOrder(async () => {
      if (this.stored && this.holdsClaim)
        this.see(this.stored, await this.options.tasks.find(this.stored.value.id));
    });
  }

  private get logLength(): number {
    return (this.task?.cursor ?? 0) + this.buffer.length;
  }

  private async flush(ending?: Ending, lingers?: boolean): Promise<void> {
    this.options.clock.clearTimeout(this.timer);
    this.timer = undefined;
    // Entries that come meanwhile are left to their own save, or a busy handler would keep this one from ending.
    let left = this.buffer.length;
    while (this.stored && this.holdsClaim) {
      const append = { ...this.nextAppend(), lingers };
      left -= append.entries.length;
      const last = left <= 0 ? ending : undefined;
      const bytes = this.buffer.batchBytes + (last?.type === 'complete' ? sizeOf(last.result) : 0);
      const release =
        bytes > LARGE_COMMIT_BYTES ? await this.reserveForCommit(this.stored, bytes) : undefined;
      try {
        await this.commit(this.stored, last ? [append, last] : [append]);
      } catch (error) {
        if (!(error instanceof TercetError) || error.code !== 'quota_exceeded') throw error;
        const message = `The tool ran, but what it produced could not be kept. ${error.message}`;
        const unsaved = {
          ...append,
          entries: [],
          openSteps: this.firstOpenSteps(0),
          lingers: lingers ?? true,
        };
        await this.commit(this.stored, [unsaved, { type: 'fail', error: { code: error.code, message } }]);
      } finally {
        release?.();
      }
      this.buffer.remove(append.entries.length);
      if (left <= 0) return;
    }
  }

  private reserveForCommit({ value: task }: StoredTask, bytes: number): Promise<(() => void) | undefined> {
    return largeCommits.reserve(authenticatedId(task.caller), bytes * COPIES_IN_COMMIT, {
      signal: this.options.stopped,
    });
  }

  private async commit(stored: StoredTask, actions: readonly Action[]): Promise<void> {
    const { tasks, clock, stopped } = this.options;
    const writes = stored.value.claim?.writes ?? 0;
    // A commit that failed may have been applied all the same. Then the count of writes has moved on.
    const unlessWritten = ({ claim }: TaskRecord) =>
      claim?.token === this.token && claim.writes <= writes ? actions : undefined;
    const update = await retryOutages(clock, stopped, () =>
      tasks.update(stored.value.id, unlessWritten, stored),
    );
    this.see(stored, update.stored);
  }

  /** @param now The task as it is now, or nothing if it has been removed. */
  private see(before: StoredTask, now: StoredTask | undefined): void {
    this.stored = now ?? { ...before, value: { ...before.value, claim: undefined } };
    if (!this.holdsClaim) this.onLost();
  }

  /** The next commit's share of the buffer. It stays in the buffer until that commit has been made. */
  private nextAppend(): Action & { type: 'append' } {
    const { progress } = this;
    this.progress = undefined;
    // Progress events may fill half of the event limit. Later ones only update the task's current progress.
    if (progress && this.logLength < this.options.limits.taskEvents / 2)
      this.buffer.add({ type: 'progress', progress }, 0);
    const entries = this.buffer.nextBatch();
    return {
      type: 'append',
      entries,
      progress,
      openSteps: this.firstOpenSteps(entries.length),
      solo: this.solo || undefined,
      waiting: this.waiting,
      waitedMs: this.waitedMs,
    };
  }

  /** A once-only step stays open until its entry is in the store. */
  private firstOpenSteps(entriesWritten: number): string[] {
    const names = this.buffer.onceOnlySteps(entriesWritten).slice(0, MAX_LISTED_OPEN_STEPS);
    for (const name of this.openSteps) {
      if (names.length === MAX_LISTED_OPEN_STEPS) break;
      names.push(name);
    }
    return names;
  }

  private saveSoon(): void {
    if (!this.stored) return;
    const { clock, log } = this.options;
    this.timer ??= clock.setTimeout(() => {
      this.save().catch(logFailure(log, "save a task's progress"));
    }, this.stored.value.cursor * SAVE_DELAY_PER_ENTRY_MS);
  }

  private inOrder(work: () => Promise<void>): Promise<void> {
    const done = this.lastWrite.then(work);
    this.lastWrite = done.catch(() => undefined);
    return done;
  }
}
