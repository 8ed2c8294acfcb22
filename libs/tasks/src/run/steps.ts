import { MAX_TIMER_MS, quote, TercetError, ToolResult, unpack, type Limits, type Log } from '#core';
import { sleep, withTimeout } from '../clock.js';
import { startedEntry, type StepEntry } from '../model/log.js';
import { resultOf } from '../model/views.js';
import { logFailure, retryOutages } from '../store/outage.js';
import type { Undos } from '../store/undos.js';
import { RunEnded, SHUTDOWN } from './endings.js';
import { positionsFor, TOP_LEVEL, type Position, type Positions } from './positions.js';
import type { Run } from './run.js';
import type { UndoFunction, UndoRun } from './undo.js';
import { recordError, restoreError, type RecordedError } from './step-errors.js';
import { Waits, type RecordedWait, type WaitOnRecord, type WaitsOptions } from './waits.js';

export interface StepsOptions extends WaitsOptions {
  readonly limits: Pick<Limits, 'result'>;
  readonly undos: Undos;
  readonly log: Log;
  /** Aborts when the engine has stopped. */
  readonly stopped: AbortSignal;
}

/**
 * `idempotent` may run again. `once` may not. `call` may, but starts a tool that can have effects: a replay finds
 * that tool's task again by the step's name.
 */
export type StepKind = 'idempotent' | 'once' | 'call';

/** How long a replay may come to none of its recorded effects, while a new one waits, before it counts as mismatched. */
const CATCH_UP_MS = 5000;

/** Steps and sleeps: the places at which a run can be handed back to the queue. */
export class Steps {
  /** Set if the handler is replayed only to find its undos. */
  undoRun?: UndoRun;
  private readonly id = Symbol();
  private readonly positions: Positions;
  private readonly waits: Waits;
  private readonly names = new Set<string>();
  /** This run's steps. They are kept only where middleware may enter the handler again, and must not repeat them. */
  private readonly results?: Map<string, Promise<ToolResult>>;
  /** Steps that have thrown and may run again, which are not on record. */
  private readonly failed = new Map<string, StepEntry & RecordedError>();

  constructor(
    private readonly run: Run,
    private readonly options: StepsOptions,
    mayReenter: boolean,
    isSequential: boolean,
  ) {
    this.positions = positionsFor(isSequential);
    this.waits = new Waits(run, options);
    this.results = mayReenter ? new Map() : undefined;
  }

  /** A step of the handler's. */
  async perform(name: string, work: () => unknown, kind: StepKind, undo?: UndoFunction): Promise<ToolResult> {
    if (undo) this.checkUndoable(name);
    if (this.undoRun && this.depth === 0) return this.undoRun.replay(name, this.earlierResult(name), undo);
    return this.runOnce(name, work, kind, undo !== undefined);
  }

  /** Runs `work` once in the life of the task. */
  async runOnce(name: string, work: () => unknown, kind: StepKind, undoable = false): Promise<ToolResult> {
    const { run, position } = this;
    const { history, writer } = run;
    const isNested = position !== TOP_LEVEL;
    // A run that is to end lets its steps in flight finish, with the steps inside them, and begins no other.
    const throwUnlessAllowed = () => (isNested ? run.throwIfEnded() : run.throwIfUnwinding());
    throwUnlessAllowed();
    const earlier = this.earlierResult(name);
    if (earlier) return earlier;
    this.failed.delete(name);

    const isNewEffect = (kind !== 'idempotent' || undoable) && !history?.wasStarted(name);
    if (isNewEffect && history?.unreached.size) await this.awaitRecordedEffects(name, isNested);
    throwUnlessAllowed();
    if (this.waits.shouldHandBack && !isNested) run.endAndThrow(SHUTDOWN);
    writer.checkRoom(run.stepsInFlight);
    if (isNewEffect) {
      this.recordFailures();
      if (kind === 'call') writer.addStep(startedEntry(name, effectAt(position)));
    }

    const result = run.trackStep(() =>
      this.waits.inSlot(() => this.record(name, work, kind, position, undoable), isNested),
    );
    this.results?.set(name, result);
    if (this.results && kind !== 'once') result.catch(() => this.results?.delete(name));
    return result;
  }

  /**
   * The first step of a call that is not stored. If it also proves to be the last, and the call is still not stored,
   * nothing will ever read its record. So none is made, and the handler gets the very value that `work` gave.
   */
  performFirst<T>(name: string, work: () => Promise<T>, kind: StepKind, isLast: (value: T) => boolean) {
    const { run } = this;
    const { openSteps } = run.writer;
    run.throwIfUnwinding();
    this.names.add(name);
    // A claim that comes meanwhile stores the mark.
    if (kind === 'once') openSteps.add(name);
    return run.trackStep(() => {
      const working = work();
      const record = (): Promise<unknown> => this.recordOutcome(name, () => working, kind).then(unpack);
      return working.then((value): unknown => {
        if (run.isTask || !isLast(value)) return record();
        openSteps.delete(name);
        return value;
      }, record);
    });
  }

  /**
   * A wait that is recorded as a step once it is over. Unlike a step, it does not keep the task from completing, as it
   * may have lost a race.
   */
  async performWait(
    name: string,
    work: (wait: WaitOnRecord) => Promise<Pick<StepEntry, 'json' | 'thrown' | 'signal'>>,
  ): Promise<ToolResult> {
    const { run } = this;
    run.throwIfUnwinding();
    const earlier = this.earlierResult(name);
    if (this.undoRun) return this.undoRun.replay(name, earlier);
    if (earlier) return earlier;
    run.writer.checkRoom(run.stepsInFlight);
    this.recordFailures();
    const result = this.waits.around(async (wait) => {
      const entry = { type: 'step', name, idempotent: true, ...(await work(wait)) } as const;
      run.throwIfUnwinding();
      run.writer.addStep(entry);
      await run.writer.save();
      // Waits that were saved together must reach the handler in that order, as they will on a replay.
      await sleep(this.options.clock, 0);
      run.throwIfEnded();
      return this.outcomeOf(entry);
    });
    this.results?.set(name, result);
    return result;
  }

  /** A sleep that is not recorded, and so starts afresh on a replay. */
  async sleep(ms: number): Promise<void> {
    const { run } = this;
    const { clock, leaving } = this.options;
    const { isInOnceOnly } = this.position;
    const shouldHandBack = () => this.waits.shouldHandBack && !isInOnceOnly;
    run.throwIfEnded();
    const slept = new Promise<void>((resolve) => {
      const wake = () => {
        clock.clearTimeout(timer);
        run.signal.removeEventListener('abort', wake);
        leaving.removeEventListener('abort', onLeaving);
        resolve();
      };
      const onLeaving = () => shouldHandBack() && wake();
      const timer = clock.setTimeout(wake, Math.min(ms, MAX_TIMER_MS));
      run.signal.addEventListener('abort', wake);
      if (leaving.aborted) onLeaving();
      else leaving.addEventListener('abort', onLeaving);
    });
    await this.wait(
      slept.then(() => {
        run.throwIfEnded();
        if (shouldHandBack()) run.endAndThrow(SHUTDOWN);
      }),
    );
  }

  /** Waits without holding a worker. */
  wait<T>(waiting: Promise<T>, recorded?: RecordedWait): Promise<T> {
    const { position } = this;
    return this.waits.wait(
      waiting,
      position === TOP_LEVEL ? 'handler' : position.isInOnceOnly ? 'once-only step' : 'step',
      recorded,
    );
  }

  /** The handler is about to start from the top, and will use the same names again. */
  restart(): void {
    this.names.clear();
  }

  /** How many steps the calling code is inside. */
  get depth(): number {
    return this.position.steps.length;
  }

  private get position(): Position {
    const position = this.positions.getStore();
    return position?.owner === this.id ? position : TOP_LEVEL;
  }

  /** Takes a name for this pass through the handler, and gives the step's result if it has one already. */
  private earlierResult(name: string): Promise<ToolResult> | undefined {
    const { run } = this;
    if (this.names.has(name)) {
      throw run.markFinal(
        new Error(`The step name ${quote(name)} is used twice. In a loop, add the item's id to it.`),
      );
    }
    this.names.add(name);
    const recorded = run.history?.step(name);
    return recorded ? this.replay(recorded) : this.results?.get(name);
  }

  private async replay(recorded: StepEntry): Promise<ToolResult> {
    await this.run.history?.turnOf(recorded.name);
    this.waits.countResult();
    return this.outcomeOf(recorded);
  }

  private outcomeOf(entry: StepEntry): ToolResult {
    const { thrown, mcp } = entry;
    if (thrown) throw this.run.markFinal(restoreError({ thrown, mcp }));
    return resultOf(entry);
  }

  /** What comes next may be the handler's answer to these failures, such as a refund. A replay must take the same path. */
  private recordFailures(): void {
    for (const failure of this.failed.values()) {
      this.run.writer.addStep(failure);
      this.results?.set(failure.name, handled(Promise.reject(restoreError(failure))));
    }
    this.failed.clear();
  }

  /**
   * A new effect may be a recorded one under another name, so it begins only when the replay has come to all of
   * those. Concurrent branches of a handler may come to them later than to this one, so it waits while they move.
   */
  private async awaitRecordedEffects(name: string, isNested: boolean): Promise<void> {
    const { run } = this;
    const { history } = run;
    while (history?.unreached.size) {
      const left = history.unreached.size;
      await withTimeout(this.options.clock, Promise.race([history.caughtUp, run.ended]), CATCH_UP_MS);
      run.throwIfEnded();
      const isBusy = !run.isBetweenSteps || this.waits.size > 0;
      const [missed] = history.unreached;
      if (missed === undefined || history.unreached.size < left || (!isNested && isBusy)) continue;
      const message =
        `The replay came to the new step ${quote(name)} without passing ${quote(missed)}, which an earlier run began. ` +
        'The tool has changed, or takes another path, so the new step was not run.';
      run.endAndThrow({ type: 'fail', error: { code: 'replay_mismatch', message } });
    }
  }

  private async record(
    name: string,
    work: () => unknown,
    kind: StepKind,
    outside: Position,
    undoable: boolean,
  ): Promise<ToolResult> {
    const { run } = this;
    const { writer } = run;
    if (undoable) {
      // Only a stored call can be undone after a crash.
      await run.claim();
      writer.addStep(startedEntry(name, { undoable }));
    }
    if (kind !== 'idempotent' || undoable) {
      // The mark is durable before the effect begins, so whoever finds it after a crash knows what was begun.
      if (kind === 'once') writer.openSteps.add(name);
      await writer.save();
    }
    const inside = {
      owner: this.id,
      steps: [...outside.steps, name],
      isInOnceOnly: outside.isInOnceOnly || kind === 'once',
    };
    const runInside = () => {
      run.throwIfEnded();
      return this.positions.run(inside, work);
    };
    return this.recordOutcome(name, runInside, kind, outside, undoable);
  }

  private async recordOutcome(
    name: string,
    work: () => unknown,
    kind: StepKind,
    outside = TOP_LEVEL,
    undoable = false,
  ): Promise<ToolResult> {
    const { run } = this;
    const marks = kind === 'once' || undoable ? effectAt(outside) : {};
    let returned: unknown;
    try {
      returned = await work();
    } catch (error) {
      if (undoable && (kind !== 'once' || error instanceof RunEnded))
        await this.save(startedEntry(name, {}), true);
      const { effect } = run.call.entry.info;
      if (error instanceof RunEnded || (kind !== 'once' && effect === 'read')) throw error;
      const recorded = recordError(error);
      const restored = restoreError(recorded);
      if (error instanceof Error) restored.stack = error.stack;
      if (kind !== 'once') {
        this.failed.set(name, {
          type: 'step',
          name,
          ...recorded,
          idempotent: kind === 'idempotent' || undefined,
        });
        throw effect === 'write' ? restored : error;
      }
      await this.save({ type: 'step', name, ...recorded, ...marks }, undoable);
      throw run.markFinal(restored);
    }
    const result = this.encode(name, returned, kind);
    const { json, parts } = result;
    await this.save({ type: 'step', name, json, parts, ...marks, undoable: undoable || undefined }, undoable);
    return result;
  }

  /** A step with an undo may outlast its task, as after a cancel. The task's undo is then waiting to hear how it ended. */
  private async save(entry: StepEntry, undoable: boolean): Promise<void> {
    const { run } = this;
    const { undos, clock, stopped, log } = this.options;
    run.writer.addStep(entry);
    await run.writer.save();
    if (!undoable || !run.endedAs) return;
    await run.saved;
    await retryOutages(clock, stopped, () => undos.addLateStep(run.id, entry)).catch(
      logFailure(log, 'record a step for its undo'),
    );
  }

  private checkUndoable(name: string): void {
    const { run } = this;
    const problem = run.call.entry.replayable
      ? this.depth > 0 && 'a replay does not come to a step inside another. Give the undo to the outer step'
      : 'that needs a tool that may be replayed. Put its side effects in ctx.step and set resumable: true';
    if (problem) throw run.markFinal(new Error(`The step ${quote(name)} has an undo, but ${problem}.`));
  }

  /** A once-only step whose result cannot be kept has still had its effect. It stays open, so nothing repeats it. */
  private encode(name: string, returned: unknown, kind: StepKind): ToolResult {
    try {
      const result = ToolResult.from(returned).checkSize(this.options.limits.result);
      this.run.writer.checkBytes(result);
      return result;
    } catch (err) {
      if (kind !== 'once') throw this.run.markFinal(err);
      this.run.log.error({ err }, `The result of the step ${quote(name)} cannot be recorded.`);
      const problem =
        'ran, but its result is not JSON or is too large to record, so the tool could not go on';
      throw new TercetError('outcome_unknown', `The step ${quote(name)} ${problem}.`);
    }
  }
}

function effectAt({ steps }: Position): Pick<StepEntry, 'hadEffect' | 'inside'> {
  return { hadEffect: true, inside: steps.length > 0 ? steps : undefined };
}

/** A handler may hold a promise while it awaits another. The run's end then rejects it, which must not crash Node. */
export function handled<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => undefined);
  return promise;
}
