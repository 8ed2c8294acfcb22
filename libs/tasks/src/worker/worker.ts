import type { Caller, Catalog, Consumer, Entry, Log, Outcome, Store, Tracer } from '#core';
import { withTimeout, type Clock } from '../clock.js';
import { ABANDONED_QUEUE, taskIdOfJob } from '../model/keys.js';
import { failureOf, TOO_OLD, type Action } from '../model/machine.js';
import { termsOf, toCaller, type TaskRecord } from '../model/record.js';
import { becameStricter, hasRun } from '../model/retry.js';
import { undoEntryOf } from '../model/undo.js';
import type { Claims } from '../run/claims.js';
import type { Run } from '../run/run.js';
import type { Runner } from '../run/runner.js';
import type { TaskSettings } from '../settings.js';
import { logFailure } from '../store/outage.js';
import type { TaskQueue } from '../store/queue.js';
import type { StoredTask, TaskRepository } from '../store/repository.js';
import { callOf, load, logReader } from './load.js';
import { versionedName, type Processes } from './processes.js';
import { Slots, type Slot } from './slots.js';

/** A handler that is still running this long after its run ended, and longer than its `timeout`, is taken to hang. */
const MIN_LINGER_MS = 10 * 60_000;

/** What today's credentials make of a caller who was admitted at some time. Nothing means that they are revoked. */
export type CurrentCaller = (caller: Caller, admittedAt: number) => Caller | undefined;

export interface WorkerOptions {
  readonly currentCaller?: CurrentCaller;
  readonly store: Pick<Store, 'queue'>;
  readonly followUp: (taskId: string) => Promise<void>;
  readonly queue: TaskQueue;
  readonly tasks: TaskRepository;
  readonly runner: Runner;
  readonly processes: Processes;
  readonly catalog: Catalog;
  readonly settings: Pick<TaskSettings, 'concurrency' | 'workerWait' | 'maxAge'>;
  /** How much of the heap the tasks that it runs may take. */
  readonly memoryBytes: number;
  readonly claims: Claims;
  readonly clock: Clock;
  readonly log: Log;
  readonly tracer?: Tracer;
}

/** Runs queued tasks. The queue only suggests one: it is this worker's once the claim is committed. */
export class Worker {
  private readonly slots: Slots;
  private readonly consumers: readonly Consumer[];

  constructor(private readonly options: WorkerOptions) {
    const { store, queue, settings, memoryBytes, clock, log } = options;
    this.slots = new Slots(settings.concurrency, memoryBytes, clock);
    this.consumers = [
      queue.consume((job) => this.take(job).catch(logFailure(log, 'start a task')), settings.concurrency),
      store
        .queue(ABANDONED_QUEUE)
        .consume((id) => options.followUp(id).catch(logFailure(log, 'undo a task')), 1),
    ];
  }

  async stop(): Promise<void> {
    this.slots.close();
    await Promise.all(this.consumers.map((consumer) => consumer.stop()));
  }

  /** Resolves when the task has ended or begun to wait, which lets the queue deliver another. */
  private async take(job: string): Promise<unknown> {
    const { tasks, queue, catalog, runner } = this.options;
    const stored = await tasks.find(taskIdOfJob(job));
    if (stored?.value.state !== 'queued') return;
    const task = stored.value;
    if (runner.leaving.aborted) return queue.giveBack(stored, job);
    const entry = catalog.entries.get(task.tool);
    if (!entry || entry.version < (task.version ?? 1)) return this.leaveToOthers(stored, job);

    const slot = await this.slots.acquire(task);
    if (!slot) return queue.giveBack(stored, job);
    return new Promise<void>((resolve) => {
      this.runInSlot(stored, task.undoOf ? undoEntryOf(entry) : entry, slot, resolve)
        .catch(logFailure(this.options.log, 'start a task'))
        .finally(() => {
          slot.release();
          resolve();
        });
    });
  }

  /** During a rolling deploy another worker may have the tool, or one that has it may be about to start. */
  private async leaveToOthers(stored: StoredTask, job: string): Promise<unknown> {
    const { tasks, queue, processes, settings } = this.options;
    const tool = versionedName(stored.value.tool, stored.value.version);
    if (await processes.mayYetRun(tool, settings.workerWait))
      return queue.giveBack(stored, job, 100 + Math.random() * 900);
    const message = `No worker has the tool "${tool}" any more.`;
    return tasks.applyIfUnchanged(stored, { type: 'fail', error: { code: 'tool_unavailable', message } });
  }

  /** An operator makes a retry, so its caller last showed credentials for the first task. That may be long gone. */
  private async firstCreatedAt({ retryOf, createdAt }: TaskRecord): Promise<number> {
    if (!retryOf) return createdAt;
    const earlier = await this.options.tasks.find(retryOf);
    return earlier ? this.firstCreatedAt(earlier.value) : 0;
  }

  /** A task's caller under today's credentials, unless those have been withdrawn. */
  private async callerToday(task: TaskRecord): Promise<Caller | undefined> {
    const { currentCaller } = this.options;
    const admitted = toCaller(task.caller);
    return currentCaller && !task.undoOf
      ? currentCaller(admitted, await this.firstCreatedAt(task))
      : admitted;
  }

  /** Much may have changed while the task was queued. */
  private async recheck(task: TaskRecord, entry: Entry, caller: Caller): Promise<Action | undefined> {
    const { catalog, tasks, clock, settings } = this.options;
    if (task.undoOf) return undefined;
    if (clock.now() - task.createdAt > settings.maxAge) return TOO_OLD;
    if (task.parent && (await tasks.find(task.parent.id))?.value.error) return { type: 'cancel' };

    const needsRule = !task.parent || task.parent.asCaller;
    if (needsRule && !catalog.whitelist.allows(caller, task.shell, entry)) return noLongerAllowed(task);
    if (!becameStricter(task.terms, termsOf(entry)) || !hasRun(await tasks.log(task.id, 0, task.cursor)))
      return undefined;
    const message =
      'The tool was begun, and has since been declared a write. It may or may not have taken effect, so it was not run again.';
    return { type: 'fail', error: { code: 'outcome_unknown', message } };
  }

  /** Resolves when the handler has ended, even if the run ended sooner: until then it is using the slot. */
  private async runInSlot(stored: StoredTask, entry: Entry, slot: Slot, onIdle: () => void): Promise<void> {
    const { tasks, runner, claims, clock, tracer } = this.options;
    const task = stored.value;
    const caller = await this.callerToday(task);
    const refusal = caller && (await this.recheck(task, entry, caller));
    if (!caller || refusal) {
      await tasks.applyIfUnchanged(stored, refusal ?? noLongerAllowed(task));
      return;
    }

    const pause = () => {
      slot.pause();
      onIdle();
    };
    const call = callOf(task, entry);
    const readLog = logReader(tasks, task);
    const run = runner.create(call, {
      stored,
      callerToday: caller,
      slot: { pause, resume: () => slot.resume() },
      load: (own) => load(own, task, readLog, caller, this.options),
    });
    const { token } = run.writer;
    slot.onEndOfSolo = () => run.writer.endSolo();
    if (entry.concurrency) claims.permitsInUse.add(token);
    try {
      await run.claim({ retryOutage: false, solo: slot.solo || undefined });
      if (run.endedAs) return;
      const attempt = () => runToEnd(run);
      await (tracer ? tracer.trace('run', { ...call, taskId: task.id }, attempt) : attempt());
      onIdle();
      if (run.isWorking) await withTimeout(clock, run.stopped, Math.max(entry.timeout, MIN_LINGER_MS));
      if (entry.concurrency) await tasks.releasePermit({ tool: task.tool, token });
    } finally {
      claims.permitsInUse.delete(token);
    }
  }
}

/** Gives the run's failure, for its span, which shows a failed attempt even if the task is tried again. */
async function runToEnd(run: Run): Promise<Outcome | undefined> {
  void run.start();
  const ending = await run.ended;
  await run.saved;
  if ('error' in ending) return { type: 'failure', error: ending.error };
  const timedOut = ending.type === 'interrupt' && ending.cause === 'timeout';
  return timedOut
    ? { type: 'failure', error: failureOf({ terms: termsOf(run.call.entry) }, ending) }
    : undefined;
}

function noLongerAllowed({ tool }: TaskRecord): Action {
  return { type: 'reject', error: { code: 'forbidden', message: `You may no longer use "${tool}".` } };
}
