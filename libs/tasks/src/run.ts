import {
  internalError,
  TercetError,
  ToolResult,
  type Call,
  type Failure,
  type Log,
  type Report,
} from '#core';
import { tidy } from './abandoned.js';
import { Context } from './context.js';
import { draftOf, taskIdFor, termsOf } from './draft.js';
import type { History } from './history.js';
import { Journal } from './journal.js';
import type { StoredTask } from './ledger.js';
import { failureOf, type Ending, type Interruption } from './machine.js';
import { logFault } from './outage.js';
import type { TaskRecord } from './record.js';
import { conforming, withinLimit } from './results.js';
import type { Services } from './services.js';

/** Thrown into a handler whose run is over, and the reason of its signal. Catching it changes nothing. */
export class RunEnded extends Error {
  override name = 'RunEnded';
}

const CANCELED: Ending = { type: 'fail', error: { code: 'canceled', message: 'The call was canceled.' } };

/**
 * One execution of a handler, from its start to its one ending.
 * Most calls never need a journal, a signal, an id or a log of their own, so each is made on first use.
 */
export class Run {
  readonly ended: Promise<Ending>;
  ending?: Ending;
  /** Set once the call is, or is about to be, a task. Rejects if it could not be stored. */
  storing?: Promise<TaskRecord>;
  /** Resolves when the ending of a task is in the store. */
  saved?: Promise<unknown>;
  listen?: (report: Report) => void;
  /** Called when the handler wants its caller to have the task now. */
  onDetach?: () => void;
  /** Called when the handler starts to wait for another task, and so needs no worker. */
  onWait?: () => void;
  /** Errors that a step recorded: a retry would only throw them again. */
  recordedErrors?: Set<unknown>;

  private settle!: (ending: Ending) => void;
  private stepsInFlight = 0;
  private deferred?: Ending;
  private startedAt = 0;
  private place = 0;
  private timer?: NodeJS.Timeout;
  private lazyId?: string;
  private lazyJournal?: Journal;
  private lazyLog?: Log;
  private controller?: AbortController;

  constructor(
    readonly call: Call,
    readonly services: Services,
    readonly resumed?: { readonly id: string; readonly history: History },
  ) {
    this.lazyId = resumed?.id;
    this.listen = call.request.listen;
    this.ended = new Promise((resolve) => (this.settle = resolve));
  }

  get id(): string {
    return (this.lazyId ??= taskIdFor(this.call, this.services.salt));
  }

  get journal(): Journal {
    return (this.lazyJournal ??= new Journal(this.services, () => this.lose()));
  }

  get log(): Log {
    const { entry, origin } = this.call;
    const taskId = this.storing && this.id;
    return (this.lazyLog ??= this.services.log.child({
      tool: entry.info.name,
      requestId: origin.requestId,
      taskId,
    }));
  }

  get signal(): AbortSignal {
    if (!this.controller) {
      this.controller = new AbortController();
      if (this.ending) this.abort(this.ending);
      else this.cancelWhen(this.call.request.abandoned?.());
    }
    return this.controller.signal;
  }

  private get hasEnded(): boolean {
    return this.ending !== undefined;
  }

  /** Whether no step is under way, so that the run could stop here and lose nothing. */
  get betweenSteps(): boolean {
    return this.stepsInFlight === 0;
  }

  /** Calls the handler. The timeout is armed apart, as a call that ends at once needs no timer. */
  start(): void {
    if (this.ending) return;
    this.startedAt = performance.now();
    try {
      const returned = this.call.entry.handler(this.call.input, new Context(this));
      if (isThenable(returned) || this.call.entry.output) void this.awaitResult(returned);
      else this.complete(ToolResult.from(returned));
    } catch (error) {
      this.threw(error);
    }
    if (!this.hasEnded) this.place = this.services.runs.add(this);
  }

  /** Starts the run of a task that a worker has claimed. */
  resume(claimed: StoredTask): void {
    this.journal.attach(claimed);
    this.storing = Promise.resolve(claimed.value);
    if (this.ending) this.save(this.ending);
    this.start();
    this.armTimeout();
  }

  armTimeout(): void {
    if (this.ending) return;
    const remaining = this.startedAt + this.call.entry.timeout - performance.now();
    this.timer ??= setTimeout(() => this.end({ type: 'interrupt', cause: 'timeout' }), remaining);
  }

  /** Makes the call a task, without disturbing the handler. */
  store(options = { outlastOutage: true }): Promise<TaskRecord> {
    if (!this.storing) {
      this.services.runs.track(this);
      this.storing = this.journal.create(draftOf(this.call, this.id, this.services), options);
      this.storing.then(
        () => this.journal.holdsClaim || this.lose(),
        () => this.services.runs.untrack(this),
      );
      if (this.ending) this.save(this.ending);
    }
    return this.storing;
  }

  /** Counts `work` as a step in flight. */
  async during<T>(work: () => Promise<T>): Promise<T> {
    this.stepsInFlight++;
    try {
      return await work();
    } catch (error) {
      // The handler has returned without this step, so nothing else would hear of its failure.
      if (this.deferred?.type === 'complete') {
        this.deferred = undefined;
        this.threw(error);
      }
      throw error;
    } finally {
      if (--this.stepsInFlight === 0 && this.deferred) this.end(this.deferred);
    }
  }

  /** @throws RunEnded unless the handler may start something new. */
  ensureLive(): void {
    const ending = this.ending ?? (this.betweenSteps ? this.deferred : undefined);
    if (ending) throw reasonFor(ending);
  }

  /** Ends the run once the steps in flight are recorded, and returns what to throw into the handler. */
  wind(ending: Ending): RunEnded {
    this.endAfterSteps(ending);
    return reasonFor(ending);
  }

  /** Ends the run now. Only the first ending counts. */
  end(given: Ending): void {
    if (this.ending) return;
    // Until the task is known to be stored its caller gets this ending, and a call reported failed must not go on.
    const isFinal = given.type === 'interrupt' && !this.journal.task;
    const ending = isFinal ? { type: 'fail' as const, error: this.failureOf(given) } : given;
    this.ending = ending;
    clearTimeout(this.timer);
    if (this.storing) this.save(ending);
    else if (ending.type === 'fail' && this.call.entry.onAbandon)
      void tidy(this.call.entry, this.journal.held, this.log);
    this.services.runs.remove(this.place);
    this.settle(ending);
    this.abort(ending);
  }

  /** Ends a run whose task was canceled or taken over. */
  lose(): void {
    this.end(CANCELED);
  }

  private endAfterSteps(ending: Ending): void {
    this.deferred ??= ending;
    if (this.betweenSteps) this.end(this.deferred);
  }

  private failureOf(interruption: Interruption): Failure {
    const openSteps = this.journal.openSteps.size > 0 ? [...this.journal.openSteps] : undefined;
    return failureOf({ terms: termsOf(this.call.entry), openSteps }, interruption);
  }

  private save(ending: Ending): void {
    this.saved = this.journal
      .save(ending)
      .catch(logFault(this.services.log, `save the end of task ${this.id}`))
      .finally(() => this.services.runs.untrack(this));
  }

  private async awaitResult(returned: unknown): Promise<void> {
    try {
      const { entry } = this.call;
      const result = ToolResult.from(await returned);
      this.complete(entry.output ? await conforming(result, entry) : result);
    } catch (error) {
      this.threw(error);
    }
  }

  private complete(result: ToolResult): void {
    // A task_* tool hands on a result that was already within the limit, with a little around it.
    if (!this.call.entry.info.builtin) withinLimit(result, this.services.limits);
    this.endAfterSteps({ type: 'complete', result });
  }

  private threw(thrown: unknown): void {
    if (this.ending || this.deferred) return;
    if (thrown instanceof TercetError) {
      this.wind({ type: 'fail', error: asFailure(thrown) });
      return;
    }
    this.log.error({ err: thrown }, 'The tool failed.');
    const error = asFailure(internalError(this.call.origin.requestId));
    this.wind(
      this.recordedErrors?.has(thrown)
        ? { type: 'fail', error }
        : { type: 'interrupt', cause: 'error', error },
    );
  }

  private cancelWhen(abandoned: AbortSignal | undefined): void {
    const cancel = () => {
      if (!this.storing) this.end(CANCELED);
    };
    if (abandoned?.aborted) cancel();
    else abandoned?.addEventListener('abort', cancel, { once: true });
  }

  private abort(ending: Ending): void {
    if (ending.type !== 'complete') this.controller?.abort(reasonFor(ending));
  }
}

function asFailure({ code, message, lacking }: Failure): Failure {
  return lacking ? { code, message, lacking } : { code, message };
}

function isThenable(value: unknown): boolean {
  return typeof (value as Partial<PromiseLike<unknown>> | null | undefined)?.then === 'function';
}

function reasonFor(ending: Ending): RunEnded {
  if (ending.type === 'ask') return new RunEnded('The run ended to wait for an answer.');
  if (ending.type === 'interrupt') return new RunEnded(`The run was interrupted (${ending.cause}).`);
  return new RunEnded(ending.type === 'fail' ? ending.error.message : 'The run has completed.');
}
