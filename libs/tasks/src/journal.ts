import { randomUUID } from 'node:crypto';
import { TercetError, type Part, type Progress } from '#core';
import { createOrFind, type Draft } from './draft.js';
import type { StoredTask } from './ledger.js';
import type { Action, Ending } from './machine.js';
import { logFault, persistently } from './outage.js';
import type { Claim, Note, StepEntry, TaskRecord } from './record.js';
import type { Services } from './services.js';

/** Reports are saved ever less often as the log grows, so that a day's work fits its cap. */
const DELAY_PER_ENTRY = 5;
/** Past this many entries, output that is saved together shares one. */
const SEPARATE_OUTPUTS = 200;

/**
 * What one run writes to its task. Until the call is stored the notes are only held, so a quick call touches no
 * store. After that they are written in order under the run's claim, outlasting any outage.
 */
export class Journal {
  readonly claim: Claim;
  readonly openSteps = new Set<string>();
  private stored?: StoredTask;
  private notes: Note[] = [];
  private progress?: Progress;
  private outputBytes = 0;
  private last: Promise<unknown> = Promise.resolve();
  private timer?: NodeJS.Timeout;

  /** @param onLost Called on finding that the task is no longer this run's. */
  constructor(
    private readonly services: Services,
    private readonly onLost: () => void,
  ) {
    this.claim = { process: services.process, token: randomUUID(), writes: 0 };
  }

  /** The task as this run last saw it, once it is stored. */
  get task(): TaskRecord | undefined {
    return this.stored?.value;
  }

  /** What is noted and not saved: everything, for a call that is not stored. */
  get held(): readonly Note[] {
    return this.notes;
  }

  get holdsClaim(): boolean {
    return this.task?.claim?.token === this.claim.token;
  }

  /** Takes up a task that is already stored. */
  attach(stored: StoredTask): void {
    this.stored = stored;
  }

  /**
   * Stores the call as a running task, with all that was noted so far. If an equal call got there first, the
   * journal ends up with that task and without the claim.
   */
  create(draft: Draft, { outlastOutage }: { outlastOutage: boolean }): Promise<TaskRecord> {
    return this.inTurn(async () => {
      const note = this.takeNote();
      const start = { type: 'start', claim: this.claim, terms: draft.value.terms } as const;
      const attempt = () => createOrFind(this.services, draft, [start, note]);
      try {
        this.stored = await (outlastOutage ? persistently(this.services.stopped, attempt) : attempt());
      } catch (error) {
        this.notes.unshift(...note.notes);
        throw error;
      }
      if (this.notes.length > 0 || this.progress) this.saveSoon();
      return this.stored.value;
    });
  }

  /** @throws TercetError `too_large` when the task's log is full. */
  ensureRoom(): void {
    const { taskEvents } = this.services.limits;
    if (this.length < taskEvents) return;
    throw new TercetError(
      'too_large',
      `The task's log is at its limit of ${taskEvents} events (limits.taskEvents).`,
    );
  }

  addStep(step: StepEntry): void {
    this.openSteps.delete(step.name);
    this.notes.push(step);
  }

  addProgress(progress: Progress): void {
    this.progress = progress;
    this.saveSoon();
  }

  addOutput(parts: readonly Part[]): void {
    const { result } = this.services.limits;
    this.outputBytes += Buffer.byteLength(JSON.stringify(parts));
    if (this.outputBytes > result) {
      throw new TercetError(
        'too_large',
        `The partial output is past the limit of ${result} bytes (limits.result).`,
      );
    }
    const previous = this.notes.at(-1);
    if (previous?.type === 'output' && this.length >= SEPARATE_OUTPUTS) {
      (previous.parts as Part[]).push(...parts);
    } else {
      this.ensureRoom();
      this.notes.push({ type: 'output', parts: [...parts] });
    }
    this.saveSoon();
  }

  /** Writes what was noted, and the run's ending if it has one. Does nothing for a call that is not stored. */
  save(ending?: Ending): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    return this.inTurn(async () => {
      if (!this.stored || !this.holdsClaim) return;
      const actions = ending ? [this.takeNote(), ending] : [this.takeNote()];
      const writesBefore = this.stored.value.claim?.writes;
      await persistently(this.services.stopped, () => this.write(actions, writesBefore));
      if (!ending && this.stored.value.claim?.token !== this.claim.token) this.onLost();
    });
  }

  /** Looks whether the claim still stands, after a notice that it does not may have been missed. */
  verify(): Promise<void> {
    return this.inTurn(async () => {
      if (!this.stored || !this.holdsClaim) return;
      await this.refresh(this.stored);
      if (this.stored.value.claim?.token !== this.claim.token) this.onLost();
    });
  }

  private get length(): number {
    return (this.task?.cursor ?? 0) + this.notes.length;
  }

  /** Safe to repeat after a failure that left it unknown whether the write arrived. */
  private async write(actions: readonly Action[], writesBefore?: number): Promise<void> {
    while (this.stored && this.holdsClaim && this.stored.value.claim?.writes === writesBefore) {
      const result = await this.services.ledger.apply(this.stored, actions);
      if (result === 'conflict') await this.refresh(this.stored);
      else if (typeof result === 'string') throw new Error(`A run's own write was refused as ${result}.`);
      else this.stored = result;
    }
  }

  private async refresh(known: StoredTask): Promise<void> {
    const gone = { ...known, value: { ...known.value, claim: undefined } };
    this.stored = (await this.services.ledger.read(known.value.id)) ?? gone;
  }

  private takeNote(): Action & { type: 'note' } {
    const { notes, progress } = this;
    // Progress may take half of the log. After that only the head has it.
    if (progress && this.length < this.services.limits.taskEvents / 2)
      notes.push({ type: 'progress', progress });
    this.notes = [];
    this.progress = undefined;
    return { type: 'note', notes, progress, openSteps: [...this.openSteps] };
  }

  private saveSoon(): void {
    if (!this.stored) return;
    this.timer ??= setTimeout(() => {
      this.save().catch(logFault(this.services.log, "save a task's progress"));
    }, this.stored.value.cursor * DELAY_PER_ENTRY);
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const turn = this.last.then(work);
    this.last = turn.catch(() => undefined);
    return turn;
  }
}
