import { setImmediate as nextTurn } from 'node:timers/promises';
import { describeIssues, type Call, type Consumer, type Entry, type Json } from '#core';
import { tidyAbandoned } from './abandoned.js';
import { amend } from './amend.js';
import { missingApprovals } from './approval.js';
import { createOrFind, termsOf, type Draft } from './draft.js';
import { History } from './history.js';
import { RUN_QUEUE } from './layout.js';
import type { Refusal, StoredTask } from './ledger.js';
import { failureOf, type Action } from './machine.js';
import { isOutage, logFault } from './outage.js';
import type { TaskRecord } from './record.js';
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
   * Stores a new task with this worker's claim already on it, if there is room, which spares it the queue, two reads
   * and a commit. Resolves to the task as it was when it was queued or, if it is not new, as an equal call left it.
   */
  takeNew(call: Call, draft: Draft): Promise<{ task: TaskRecord; isNew: boolean }> | undefined {
    const { services } = this;
    if (services.runs.leaving.aborted || !this.slots.tryTake()) return undefined;
    const queued = queuedCall(draft.value, call.entry, call.input, call.request.message);
    const run = new Run(queued, services, { id: draft.value.id, history: new History([]) });
    const storing = this.claim(run, (start) => createOrFind(services, draft, [{ type: 'enqueue' }, start]));
    const perform = async (stored: StoredTask) => {
      if (!holds(run, stored)) return;
      // A handler may block the process, so its caller's reply goes first, at the end of this turn.
      await nextTurn();
      await nextTurn();
      await this.perform(run, stored);
    };
    storing
      .then(perform, () => undefined)
      .catch(logFault(services.log, 'start a task'))
      .finally(() => this.slots.release());
    return storing.then((stored) => {
      const { value } = stored;
      const isNew = holds(run, stored);
      return { task: isNew ? amend(value, { state: 'queued', cursor: value.cursor - 1 }) : value, isNew };
    });
  }

  private async deliver(id: string): Promise<void> {
    if (await this.slots.take(SLOT_PATIENCE)) return this.inSlot(id);
    const task = (await this.services.ledger.read(id))?.value;
    if (task?.state === 'queued') await this.services.ledger.offerAnew(task);
  }

  private async inSlot(id: string): Promise<void> {
    const { ledger, catalog, runs } = this.services;
    try {
      for (let result: unknown = 'conflict'; result === 'conflict';) {
        const stored = await ledger.read(id);
        if (stored?.value.state !== 'queued') return;
        const entry = catalog.entries.get(stored.value.tool);
        if (runs.leaving.aborted) result = await ledger.offerAnew(stored.value).then(() => 'left');
        else result = entry ? await this.begin(stored, entry) : await this.leave(stored);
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

  private async begin(stored: StoredTask, entry: Entry) {
    const { services } = this;
    const { ledger } = services;
    const task = stored.value;
    const objection = await this.objection(task, entry);
    if (objection) return ledger.apply(stored, [objection]);

    const entries = await ledger.entries(task.id, 0, task.cursor);
    const [opening] = entries;
    if (opening?.type !== 'call') throw new Error(`The log of task ${task.id} does not start with its call.`);
    const checked = await entry.input.check(JSON.parse(opening.input));
    if (checked.issues) {
      const message = `"${task.tool}" no longer accepts this input. ${describeIssues(checked.issues)}.`;
      return ledger.apply(stored, [{ type: 'fail', error: { code: 'invalid_input', message } }]);
    }

    const call = queuedCall(task, entry, checked.value, opening.message);
    const run = new Run(call, services, { id: task.id, history: new History(entries) });
    const claimed = await this.claim(run, (start) => ledger.apply(stored, [start]));
    if (holds(run, claimed)) await this.perform(run, claimed as StoredTask);
    return claimed;
  }

  private async claim<T extends StoredTask | Refusal>(
    run: Run,
    commit: (start: Action) => Promise<T>,
  ): Promise<T> {
    const { runs } = this.services;
    runs.track(run);
    try {
      const result = await commit({
        type: 'start',
        claim: run.journal.claim,
        terms: termsOf(run.call.entry),
      });
      if (!holds(run, result)) runs.untrack(run);
      return result;
    } catch (error) {
      runs.untrack(run);
      if (isOutage(error)) runs.inDoubt = true;
      throw error;
    }
  }

  /** Resolves when the run needs its slot no more. */
  private async perform(run: Run, claimed: StoredTask): Promise<void> {
    const { tracer } = this.services;
    const waiting = new Promise<void>((resolve) => (run.onWait = resolve));
    const attempt = async () => {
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
      tracer ? tracer.trace('run', { ...run.call, taskId: run.id }, attempt) : attempt(),
    ]);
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
}

function holds({ journal }: Run, result: StoredTask | Refusal): boolean {
  return typeof result !== 'string' && result.value.claim?.token === journal.claim.token;
}

/** A call as a worker runs it: with what its task keeps, and nothing of the request that made it. */
function queuedCall(task: TaskRecord, entry: Entry, input: unknown, message: Json | undefined): Call {
  const { id, tool, caller, shell, requestId, abilities, traceparent, parent } = task;
  return {
    origin: { caller, shell, requestId },
    request: { tool, message, abilities, traceparent },
    entry,
    input,
    approvals: [],
    nesting: parent && { parentId: parent.id, taskId: id, depth: parent.depth },
  };
}
