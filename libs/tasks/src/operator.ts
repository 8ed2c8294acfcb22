import { TASK_STATES, TercetError, type Origin, type TaskEvent, type TaskState } from '#core';
import { cancelTask, observeAction, wrongState } from './actions.js';
import { createOrFind, unstarted } from './draft.js';
import { deriveId, unknownTask } from './ids.js';
import { stateIndex } from './layout.js';
import { listTasks, type Page, type TaskFilter } from './listing.js';
import type { LogEntry, TaskRecord } from './record.js';
import type { Services } from './services.js';
import { watch } from './watch.js';

/** Everyone's tasks. Whoever makes one has checked that the caller is an operator. */
export class Operator {
  constructor(
    private readonly services: Services,
    private readonly origin: Origin,
  ) {}

  list(filter: TaskFilter & { readonly caller?: string }): Promise<Page<TaskRecord>> {
    return listTasks(this.services.store, { caller: filter.caller }, filter);
  }

  async get(id: string): Promise<TaskRecord> {
    const stored = await this.services.ledger.read(id);
    if (!stored) throw unknownTask(id);
    return stored.value;
  }

  async show(id: string): Promise<{ task: TaskRecord; log: LogEntry[] }> {
    const task = await this.get(id);
    return { task, log: await this.services.ledger.entries(id, 0, task.cursor) };
  }

  watch(id: string, after: number, signal: AbortSignal): AsyncGenerator<TaskEvent, void, undefined> {
    return watch(this.services, () => this.get(id), { id, after, signal });
  }

  cancel(id: string): Promise<TaskRecord> {
    return cancelTask(this.services, this.origin, id);
  }

  /**
   * A final state is final, so a retry is a new task: the same caller's, with the failed one's input, finished
   * steps and answers. It needs its approvals again. Asking twice gives the same new task.
   */
  async retry(id: string, { force }: { force: boolean }): Promise<TaskRecord> {
    const { task, log } = await this.show(id);
    const [opening] = log;
    if (task.state !== 'failed' || opening?.type !== 'call')
      throw wrongState(task, 'there is nothing to retry');
    if (task.parent)
      throw new TercetError('wrong_state', `Retry the task that called this one: ${task.parent.id}.`);
    if (!force && mayHaveTakenEffect(task)) {
      const risk = 'The task may have taken effect, so a retry could repeat it.';
      throw new TercetError(
        'wrong_state',
        `${risk} Check the system that it acts on, then retry with force.`,
      );
    }

    const { tool, caller, shell, contextId, abilities, terms, priority } = task;
    const value = {
      ...{ tool, caller, shell, contextId, abilities, terms, priority },
      id: deriveId(this.services.salt, 'retry', id),
      requestId: this.origin.requestId,
      retryOf: id,
      ...unstarted(),
    };
    const inherited = log.filter(
      (entry) => entry.type === 'answer' || (entry.type === 'step' && !entry.thrown),
    );
    const draft = { revision: 0, value, opening: { ...opening, inherited } };
    const retry = await createOrFind(this.services, draft, [{ type: 'enqueue' }]);
    observeAction(this.services, this.origin, 'retried', task);
    return retry.value;
  }
}

function mayHaveTakenEffect({ error, terms }: TaskRecord): boolean {
  const code = error?.code;
  // A tool that was cut off while it waited for another leaves that one's work in doubt.
  if (code === 'timeout' || code === 'crashed') return terms.nests === true;
  // Without steps, nothing says how far a write got before it broke.
  if (code === 'internal' || code === 'too_large') return !terms.replayable;
  return code === 'outcome_unknown';
}

export interface Census {
  readonly states: Record<TaskState, number>;
  /** How long the oldest queued task has waited. */
  readonly oldestQueuedMs: number;
}

export async function takeCensus({ store }: Services): Promise<Census> {
  const counted = TASK_STATES.map(async (state) => [state, await store.count(stateIndex(state))] as const);
  const [counts, [oldest]] = await Promise.all([
    Promise.all(counted),
    store.range<TaskRecord>(stateIndex('queued'), { limit: 1 }),
  ]);
  return {
    states: Object.fromEntries(counts) as Record<TaskState, number>,
    oldestQueuedMs: oldest ? Math.max(0, Date.now() - oldest.value.changedAt) : 0,
  };
}
