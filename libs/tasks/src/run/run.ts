import { setMaxListeners } from 'node:events';
import type { Call, Caller, Executor, InFlight, Log, Observer, Report, ToolResult } from '#core';
import type { Timer } from '../clock.js';
import type { Ending } from '../model/machine.js';
import { termsOf, type TaskRecord } from '../model/record.js';
import type { TaskFactory } from '../store/factory.js';
import { logFailure } from '../store/outage.js';
import type { StoredTask } from '../store/repository.js';
import {
  abandonUnstored,
  CANCELED,
  cutOff,
  endingAfter,
  exceptionOf,
  internalFailure,
  reasonFor,
  RunEnded,
} from './endings.js';
import type { History } from './history.js';
import { logOf, maskIn, runScopes, type RunScope } from './run-scope.js';
import { endAtTimeout } from './timeout.js';
import { RunWriter, type ClaimOptions, type RunWriterOptions } from './writer.js';

/**
 * created → running → finishing → ended
 *
 * A run is `finishing` when its ending is decided but steps are still in flight, whose results must be recorded first.
 * A cancel, a timeout or a shutdown does not wait, and leads from any state straight to `ended`.
 */
type State =
  | { readonly name: 'created' | 'running'; readonly ending?: undefined }
  | { readonly name: 'finishing' | 'ended'; readonly ending: Ending };

const CREATED: State = { name: 'created' };
const RUNNING: State = { name: 'running' };

export interface RunOptions extends RunWriterOptions {
  readonly factory: TaskFactory;
  readonly observer: Observer;
  readonly executor: Pick<Executor, 'abandon' | 'isPlainProxy'>;
  /** Takes the run's call through the execution stages. */
  readonly execute: (run: Run) => ToolResult | Promise<ToolResult>;
  /** The runs of this process that are waiting for their handlers. */
  readonly active: InFlight<Run>;
}

/** A task that a worker has read from the queue. */
export interface QueuedTask {
  readonly stored: StoredTask;
  /** Its caller under today's credentials, which may have lost a group since the call was made. */
  readonly callerToday: Caller;
  /** Reads the task's log, and fills in the call's input. It runs under the claim, so a crash in it counts as one. */
  readonly load: (run: Run) => Promise<History>;
  readonly slot: {
    /** The run only waits, and needs no worker. */
    pause(): void;
    /** Gives a promise if the run must wait for a worker before it goes on. */
    resume(): Promise<void> | undefined;
  };
}

/**
 * One execution of a handler, from its start to its one ending. `claim` makes it a task: before `start` for a queued
 * or recorded call, after it for one that turns out to be slow, and never for a quick one.
 * Most calls need no writer, signal, id or log of their own, so each is made on first use.
 */
export class Run {
  readonly call: Call;
  /** Absent unless the run came from the queue. */
  readonly queued?: QueuedTask;
  /** Gives the time spent in recorded waits, which does not count toward the timeout. Set at the first of them. */
  waitedMs?: () => number;
  readonly #options: RunOptions;
  readonly #scope: RunScope;
  #state = CREATED;
  #isHandlerRunning = false;
  #isGivenUp = false;
  #stepsInFlight = 0;
  #onUnwind?: (reason: RunEnded) => void;
  #history?: History;
  #onStopped?: () => void;
  #stopped?: Promise<void>;
  /** Errors that a step recorded. A retry would only throw them again. */
  #finalErrors?: Set<unknown>;
  #claimed?: Promise<void>;
  #saved?: Promise<void>;
  #detached = false;
  #listen?: (report: Report) => void;
  #onDetachOrEnd?: () => void;
  #onEnd?: (ending: Ending) => void;
  #ended?: Promise<Ending>;
  #startedAt?: number;
  #activeKey?: number;
  #timer?: Timer;
  #stopTimeout?: () => void;
  #id?: string;
  #writer?: RunWriter;
  #log?: Log;
  #controller?: AbortController;

  constructor(call: Call, options: RunOptions, queued?: QueuedTask) {
    this.call = call;
    this.queued = queued;
    this.#options = options;
    this.#scope = { tool: call.entry.info.name, run: this };
    this.#id = queued?.stored.value.id;
    this.#listen = call.request.listen;
  }

  get id(): string {
    return (this.#id ??= this.#options.factory.idFor(this.call));
  }

  get writer(): RunWriter {
    return (this.#writer ??= new RunWriter(this.#options, () => this.end(CANCELED)));
  }

  get log(): Log {
    return (this.#log ??= logOf(this.#scope, this.#options.log, this.call, this.#claimed && this.id));
  }

  maskInLogs(fields: readonly string[], ...data: unknown[]): void {
    maskIn(this.#scope, fields, data);
  }

  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      setMaxListeners(0, this.#controller.signal);
      if (this.endedAs) this.#abort(this.endedAs);
      else this.#cancelOn(this.call.request.abandoned?.());
    }
    return this.#controller.signal;
  }

  /** How the run ended, once it has. */
  get endedAs(): Ending | undefined {
    return this.#state.name === 'ended' ? this.#state.ending : undefined;
  }

  get ended(): Promise<Ending> {
    const ending = this.endedAs;
    return (this.#ended ??= ending
      ? Promise.resolve(ending)
      : new Promise((resolve) => (this.#onEnd = resolve)));
  }

  /** Resolves when the run has ended and so has its handler, which a cancel or a timeout cannot force. */
  get stopped(): Promise<void> {
    this.#stopped ??= new Promise((resolve) => (this.#onStopped = resolve));
    this.#checkStopped();
    return this.#stopped;
  }

  /** Whether the handler, or a step that it did not wait for, is still going. */
  get isWorking(): boolean {
    return !this.#isGivenUp && (this.#isHandlerRunning || this.#stepsInFlight > 0);
  }

  /** What earlier runs recorded. Absent unless the run came from the queue. */
  get history(): History | undefined {
    return this.#history;
  }

  /** Resolves when the ending of a task is in the store. Read it after the run has ended. */
  get saved(): Promise<void> {
    return this.#saved ?? Promise.resolve();
  }

  /** Whether `claim` has been called, whatever came of it. */
  get isTask(): boolean {
    return this.#claimed !== undefined;
  }

  /** The task as this run last saw it, once it is stored. */
  get task(): TaskRecord | undefined {
    return this.#writer?.task;
  }

  get stepsInFlight(): number {
    return this.#stepsInFlight;
  }

  /** Whether no step is in flight, so that the run could stop here and lose nothing. */
  get isBetweenSteps(): boolean {
    return this.#stepsInFlight === 0;
  }

  /** Where reports go while the caller waits on its connection. */
  get listen(): ((report: Report) => void) | undefined {
    return this.#listen;
  }

  /**
   * Makes the run the holder of a task, without disturbing its handler. If the task is another run's, this one ends.
   * It rejects if the task cannot be stored. Later calls share the first one's promise.
   */
  claim(options: ClaimOptions = { retryOutage: true }): Promise<void> {
    if (!this.#claimed) {
      const task = this.queued?.stored ?? this.#options.factory.fromCall(this.call, this.id);
      if (!this.queued) this.writer.addGuards(this.call.guarded);
      this.#claimed = this.writer.claim(task, termsOf(this.call.entry), options);
      if (this.endedAs) this.#save(this.endedAs);
    }
    return this.#claimed;
  }

  /**
   * Starts the handler, and resolves when the run has ended, has detached, or has had `waitMs`.
   * A run that ends at once needs no timer and no promise, and gives none.
   */
  start(waitMs = Infinity): Promise<void> | undefined {
    if (this.#state !== CREATED) return undefined;
    this.#state = RUNNING;
    const { clock, active } = this.#options;
    const startedAt = (this.#startedAt = clock.monotonic());
    // A child must end with its parent's run, whether or not its handler ever looks at the signal.
    if (this.call.parent && this.signal.aborted) return undefined;
    this.#execute();
    if (this.endedAs) return undefined;

    this.#activeKey = active.add(this);
    const { timeout } = this.call.entry;
    const wait = this.#detached ? 0 : waitMs;
    const deadline = startedAt + timeout;
    // One timer serves both the wait and the timeout, since most runs end before either.
    const onTimer = () => {
      this.#stopTimeout = endAtTimeout(this, clock, deadline);
      if (wait < timeout) this.detach();
    };
    this.#timer = clock.setTimeout(onTimer, wait < timeout ? wait : deadline - clock.monotonic());
    return new Promise((resolve) => (this.#onDetachOrEnd = resolve));
  }

  /** Ends the wait of whoever started the run, so that the caller can be given the task. */
  detach(): void {
    this.#detached = true;
    this.#onDetachOrEnd?.();
  }

  /** The caller has its answer, so reports go only to the task from now on. */
  stopReporting(): void {
    this.#listen = undefined;
  }

  /** Keeps the run from ending, other than by force, until `work` has. */
  async trackStep<T>(work: () => Promise<T>): Promise<T> {
    this.#stepsInFlight++;
    try {
      return await work();
    } catch (error) {
      // The handler has returned without waiting for this step, so nothing else would learn of its failure.
      if (this.#state.name === 'finishing' && this.#state.ending.type === 'complete') {
        this.#state = RUNNING;
        this.fail(error);
      }
      throw error;
    } finally {
      if (--this.#stepsInFlight === 0 && this.#state.name === 'finishing') this.end(this.#state.ending);
      this.#checkStopped();
    }
  }

  /** Calls `listener` when the run starts finishing, to end in some way other than a result. */
  onUnwind(listener: (reason: RunEnded) => void): void {
    this.#onUnwind = listener;
  }

  /** Ends the run as if its handler had thrown, once the steps in flight are recorded. */
  fail(thrown: unknown): void {
    if (this.#state === RUNNING)
      this.endAfterSteps(endingAfter(thrown, this, this.#finalErrors, this.#scope.mask));
  }

  /** The callback that threw was probably to settle a promise of the handler's, so nothing is waited for. */
  failFromCallback(error: unknown): void {
    if (error instanceof RunEnded) return;
    this.#isGivenUp = true;
    this.fail(error);
    if (this.#state.name === 'finishing')
      this.end({
        type: 'interrupt',
        cause: 'error',
        error: internalFailure(this.call),
        exception: exceptionOf(error, this.#scope.mask),
      });
  }

  /** Marks an error as one that fails the task without a retry, should the handler throw it. */
  markFinal(error: unknown): unknown {
    (this.#finalErrors ??= new Set()).add(error);
    return error;
  }

  /** @throws RunEnded if the run is over, so that the handler may start nothing new. */
  throwIfEnded(): void {
    if (this.endedAs) throw reasonFor(this.endedAs);
  }

  /** @throws RunEnded also while the run only finishes its steps in flight, to end in some way other than a result. */
  throwIfUnwinding(): void {
    this.throwIfEnded();
    const { ending } = this.#state;
    if (ending && ending.type !== 'complete') throw reasonFor(ending);
  }

  /** Ends the run once the steps in flight are recorded. */
  endAfterSteps(ending: Ending): void {
    if (this.#state !== RUNNING) return;
    if (this.isBetweenSteps) {
      this.end(ending);
      return;
    }
    this.#state = { name: 'finishing', ending };
    if (ending.type !== 'complete') this.#onUnwind?.(reasonFor(ending));
  }

  /** Ends the run once the steps in flight are recorded, and unwinds the handler now. */
  endAndThrow(ending: Ending): never {
    this.endAfterSteps(ending);
    throw reasonFor(ending);
  }

  /** Ends the run now. Only the first ending counts. */
  end(given: Ending): void {
    if (this.endedAs) return;
    // Until the task is known to be stored its caller gets this ending, and a call reported as failed must not go on.
    const ending: Ending =
      given.type === 'interrupt' && !this.task
        ? {
            type: 'fail',
            error: cutOff(this.call, this.#writer?.openSteps, given),
            exception: given.exception,
          }
        : given;
    this.#state = { name: 'ended', ending };
    this.#scope.run = undefined;

    const { clock, active, executor } = this.#options;
    if (this.#activeKey !== undefined) {
      clock.clearTimeout(this.#timer);
      this.#stopTimeout?.();
      active.remove(this.#activeKey);
    }
    if (this.isTask) this.#save(ending);
    else if (ending.type === 'fail' && this.call.entry.onAbandon) abandonUnstored(this, executor);
    this.#onEnd?.(ending);
    this.#onDetachOrEnd?.();
    this.#abort(ending);
    this.#checkStopped();
  }

  #execute(): void {
    const { execute, executor } = this.#options;
    const { entry } = this.call;
    // Entering a scope slows every promise down, and is for the user's callbacks and for what must be masked.
    const needsScope =
      this.queued ?? entry.sensitive ?? !(entry.info.builtin || executor.isPlainProxy(entry));
    const storage = needsScope ? runScopes.storage : undefined;
    const inScope = () => {
      const { request, input } = this.call;
      if (entry.sensitive) this.maskInLogs(entry.sensitive, request.input, input);
      return storage ? storage.run(this.#scope, execute, this) : execute(this);
    };
    const afterLoad = (history: History) => {
      this.#history = history;
      this.throwIfEnded();
      return inScope();
    };
    this.#isHandlerRunning = true;
    try {
      const result = this.queued ? this.queued.load(this).then(afterLoad) : inScope();
      if (result instanceof Promise) {
        result.then(
          (settled) => this.#returned(settled),
          (error: unknown) => this.#threw(error),
        );
      } else {
        this.#returned(result);
      }
    } catch (error) {
      this.#threw(error);
    }
  }

  #returned(result: ToolResult): void {
    this.#isHandlerRunning = false;
    this.endAfterSteps({ type: 'complete', result });
    this.#checkStopped();
  }

  #threw(error: unknown): void {
    this.#isHandlerRunning = false;
    this.fail(error);
    this.#checkStopped();
  }

  #checkStopped(): void {
    if (this.endedAs && !this.isWorking) this.#onStopped?.();
  }

  #save(ending: Ending): void {
    const { observer, clock } = this.#options;
    if (this.#startedAt !== undefined) {
      const workedMs = clock.monotonic() - this.#startedAt - (this.waitedMs?.() ?? 0);
      observer.timeRun?.(this.call.entry.info.name, Math.max(0, workedMs));
    }
    this.#saved = this.writer
      .finish(ending, () => this.isWorking)
      .catch(logFailure(this.#options.log, `save the end of task ${this.id}`));
  }

  /** A task belongs to its caller and not to a connection, so this cancels only a call that is not one. */
  #cancelOn(abandoned: AbortSignal | undefined): void {
    const cancel = () => {
      if (!this.isTask) this.end(CANCELED);
    };
    if (abandoned?.aborted) cancel();
    else abandoned?.addEventListener('abort', cancel, { once: true });
  }

  #abort(ending: Ending): void {
    if (ending.type !== 'complete') this.#controller?.abort(reasonFor(ending));
  }
}
