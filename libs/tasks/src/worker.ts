import { describeIssues, type Call, type Consumer, type Entry } from '#core';
import { tidyAbandoned } from './abandoned.js';
import { missingApprovals } from './approval.js';
import { termsOf } from './draft.js';
import { History } from './history.js';
import { RUN_QUEUE } from './layout.js';
import type { StoredTask } from './ledger.js';
import { failureOf, type Action } from './machine.js';
import { logFault } from './outage.js';
import type { LogEntry, TaskRecord } from './record.js';
import { Roster } from './roster.js';
import { Run } from './run.js';
import type { Services } from './services.js';
import { Slots } from './slots.js';

/** How long a task from the queue waits for a slot here, before another worker gets the chance. */
const SLOT_PATIENCE = 1000;

/** Runs queued tasks. The queue only suggests them: a task is this worker's once its claim is committed. */
export class Worker {
  private readonly consumer: Consumer;
  private readonly tidier: Consumer;
  private readonly roster: Roster;
  private readonly slots: Slots;

  constructor(private readonly services: Services) {
    const { store, settings, log } = services;
    this.roster = new Roster(services);
    this.slots = new Slots(settings.concurrency);
    const deliver = (offer: string) =>
      this.deliver(offer.split('.', 1).join()).catch(logFault(log, 'start a task'));
    this.consumer = store.queue(RUN_QUEUE).consume(deliver, settings.concurrency);
    this.tidier = tidyAbandoned(services);
  }

  async stop(): Promise<void> {
    await Promise.all([this.consumer.stop(), this.tidier.stop()]);
  }

  /**
   * Takes a task that this process has just stored, if there is room, which spares it the queue and two reads.
   * Should the process die before it has the claim, the sweeper offers the task as it would any other.
   */
  readonly takeNew = (stored: StoredTask, entries: readonly LogEntry[]): boolean => {
    const { runs, log } = this.services;
    if (runs.leaving.aborted || !this.slots.tryTake()) return false;
    this.inSlot(stored.value.id, { stored, entries }).catch(logFault(log, 'start a task'));
    return true;
  };

  private async deliver(id: string): Promise<void> {
    if (await this.slots.take(SLOT_PATIENCE)) return this.inSlot(id);
    const task = (await this.services.ledger.read(id))?.value;
    if (task?.state === 'queued') await this.services.ledger.offerAnew(task);
  }

  private async inSlot(
    id: string,
    known?: { stored: StoredTask; entries: readonly LogEntry[] },
  ): Promise<void> {
    const { ledger, catalog, runs } = this.services;
    try {
      for (let result: unknown = 'conflict'; result === 'conflict'; known = undefined) {
        const stored = known?.stored ?? (await ledger.read(id));
        if (stored?.value.state !== 'queued') return;
        const entry = catalog.entries.get(stored.value.tool);
        if (runs.leaving.aborted) result = await ledger.offerAnew(stored.value).then(() => 'left');
        else result = entry ? await this.begin(stored, entry, known?.entries) : await this.leave(stored);
      }
    } finally {
      this.slots.release();
    }
  }

  /** During a rolling deploy another worker may have the tool, or one that has it may be about to start. */
  private async leave(stored: StoredTask) {
    const { ledger } = this.services;
    const task = stored.value;
    if (await this.roster.worthWaitingFor(task.tool))
      return ledger.offerAnew(task, 100 + Math.random() * 900);
    const message = `No worker has the tool "${task.tool}" any more.`;
    return ledger.apply(stored, [{ type: 'fail', error: { code: 'tool_unavailable', message } }]);
  }

  private async begin(stored: StoredTask, entry: Entry, log?: readonly LogEntry[]) {
    const { services } = this;
    const { ledger, runs, tracer } = services;
    const task = stored.value;
    const objection = await this.objection(task, entry);
    if (objection) return ledger.apply(stored, [objection]);

    const entries = log ?? (await ledger.entries(task.id, 0, task.cursor));
    const call = await this.callOf(task, entry, entries[0]);
    if ('type' in call) return ledger.apply(stored, [call]);

    const run = new Run(call, services, { id: task.id, history: new History(entries) });
    runs.track(run);
    const claimed = await ledger
      .apply(stored, [{ type: 'start', claim: run.journal.claim, terms: termsOf(entry) }])
      .catch((error: unknown) => {
        runs.untrack(run);
        runs.inDoubt = true;
        throw error;
      });
    if (typeof claimed === 'string') {
      runs.untrack(run);
      return claimed;
    }

    const waiting = new Promise<void>((resolve) => (run.onWait = resolve));
    const perform = async () => {
      run.resume(claimed);
      const ending = await run.ended;
      await run.saved;
      // For the run's span, which shows an attempt that failed even if the task is tried again.
      if ('error' in ending) return { type: 'failure', error: ending.error } as const;
      const isCutOff = ending.type === 'interrupt' && ending.cause === 'timeout';
      return isCutOff ? ({ type: 'failure', error: failureOf(claimed.value, ending) } as const) : undefined;
    };
    await Promise.race([
      waiting,
      tracer ? tracer.trace('run', { ...call, taskId: task.id }, perform) : perform(),
    ]);
    return claimed;
  }

  /** Much may have changed while the task was queued. */
  private async objection(task: TaskRecord, entry: Entry): Promise<Action | undefined> {
    const { catalog, ledger } = this.services;
    if (task.parent) {
      if ((await ledger.read(task.parent.id))?.value.error) return { type: 'cancel' };
    } else if (!catalog.whitelist.allows(task.caller, task.shell, entry)) {
      return {
        type: 'reject',
        error: { code: 'forbidden', message: `You may no longer use "${task.tool}".` },
      };
    }
    const approvals = missingApprovals(catalog, task);
    return approvals.length > 0 ? { type: 'hold', approvals } : undefined;
  }

  private async callOf(
    task: TaskRecord,
    entry: Entry,
    opening: LogEntry | undefined,
  ): Promise<Call | Action> {
    if (opening?.type !== 'call') throw new Error(`The log of task ${task.id} does not start with its call.`);
    const { id, tool, caller, shell, requestId, abilities, traceparent, parent } = task;
    const checked = await entry.input.check(JSON.parse(opening.input));
    if (checked.issues) {
      const message = `"${tool}" no longer accepts this input. ${describeIssues(checked.issues)}.`;
      return { type: 'fail', error: { code: 'invalid_input', message } };
    }
    return {
      origin: { caller, shell, requestId },
      request: { tool, message: opening.message, abilities, traceparent },
      entry,
      input: checked.value,
      approvals: [],
      nesting: parent && { parentId: parent.id, taskId: id, depth: parent.depth },
    };
  }
}
