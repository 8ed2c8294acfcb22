import { quote, TercetError, type Json, type Origin } from '#core';
import { observeAction } from './actions.js';
import { mayDecide, missingApprovals } from './approval.js';
import { listTasks, type Page, type TaskFilter } from './listing.js';
import type { TaskRecord } from './record.js';
import type { Services } from './services.js';

/** A held call, as someone who may decide on it sees it. */
export interface HeldCall {
  readonly task_id: string;
  readonly tool: string;
  readonly caller: string;
  /** Exactly what will run. */
  readonly input: Json;
  readonly requested_at: string;
  readonly expires_at: string;
  readonly approved_by: readonly string[];
}

/** A task that does not exist and one that is not theirs to approve read the same. */
function notYours(id: string): TercetError {
  return new TercetError('unknown_task', `There is no task ${quote(id)} of which you are an approver.`);
}

/** What one approver may see and decide. */
export class Approver {
  constructor(
    private readonly services: Services,
    private readonly origin: Origin,
  ) {}

  async inbox(filter: Pick<TaskFilter, 'cursor' | 'limit'> = {}): Promise<Page<HeldCall>> {
    const { store, catalog } = this.services;
    const held = { ...filter, states: ['awaiting_approval'] } as const;
    const page = await listTasks(store, {}, held, (task) => mayDecide(catalog, task, this.origin.caller));
    return { ...page, tasks: await Promise.all(page.tasks.map((task) => this.describe(task))) };
  }

  /** Resolves to the task's new state: still `awaiting_approval` where another rule's approver has yet to agree. */
  async decide(id: string, decision: 'approve' | 'reject', reason?: string) {
    const { catalog, ledger } = this.services;
    const { id: name, groups, scopes } = this.origin.caller;
    const by = { id: name, groups, scopes };
    const { task } = await ledger.update(
      id,
      (current) => {
        if (current.state !== 'awaiting_approval' || !mayDecide(catalog, current, by))
          throw this.refusal(current);
        if (decision === 'approve')
          return { type: 'approve', by, last: !missingApprovals(catalog, current, [by]).length };
        const message = `An approver rejected the call${reason ? `: ${reason}` : '.'}`;
        return { type: 'reject', by, error: { code: 'rejected', message } };
      },
      notYours,
    );
    observeAction(this.services, this.origin, decision === 'approve' ? 'approved' : 'rejected', task);
    return { task_id: task.id, state: task.state };
  }

  private refusal(task: TaskRecord): TercetError {
    const { caller } = this.origin;
    if (task.caller.id === caller.id && !task.parent) {
      return new TercetError('forbidden', 'Nobody can decide on their own call. Ask an approver.');
    }
    const concerned = mayDecide(this.services.catalog, { ...task, approvedBy: [] }, caller);
    if (!concerned) return notYours(task.id);
    const why = task.state === 'awaiting_approval' ? 'has your part of its approval' : `is ${task.state}`;
    return new TercetError('wrong_state', `The task ${why}, so there is nothing for you to decide.`);
  }

  private async describe(task: TaskRecord): Promise<HeldCall> {
    const [opening] = await this.services.ledger.entries(task.id, 0, 1);
    return {
      task_id: task.id,
      tool: task.tool,
      caller: task.caller.id,
      input: opening?.type === 'call' ? (JSON.parse(opening.input) as Json) : null,
      requested_at: new Date(task.changedAt).toISOString(),
      expires_at: new Date(task.changedAt + this.services.settings.expiry).toISOString(),
      approved_by: (task.approvedBy ?? []).map(({ id }) => id),
    };
  }
}
