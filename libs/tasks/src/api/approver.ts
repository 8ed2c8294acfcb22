import {
  decodeJson,
  describeOnBehalfOf,
  droppedAndFilled,
  isInScope,
  quote,
  TercetError,
  type ApprovalRule,
  type Catalog,
  type Effect,
  type Json,
  type Origin,
  type TenantScope,
} from '#core';
import { approvalRulesOf, heldInputIn, isAskedBy, mayDecide, missingApprovals } from '../model/approvals.js';
import type { TaskRecord } from '../model/record.js';
import { callIn } from '../store/factory.js';
import { listTasks, type Page, type TaskFilter } from '../store/listing.js';
import { readWithRoom } from '../store/repository.js';
import { observeAction, type ActionOptions } from './actions.js';

export interface ApproverOptions extends ActionOptions {
  readonly catalog: Catalog;
  /** `tasks.expiry` */
  readonly expiryMs: number;
  readonly hasTenants?: () => boolean;
}

/** A held call, as someone who may decide on it sees it. */
export interface HeldCall {
  readonly task_id: string;
  readonly tool: string;
  /** The tool's own, where this process has the tool. */
  readonly description?: string;
  readonly effect?: Effect;
  /** The rules that hold it, each with the condition that the call met. */
  readonly held_by: readonly ApprovalRule[];
  readonly caller: string;
  /** The tool that made this call for the caller, if they did not make it themselves. */
  readonly called_by?: string;
  /** Where the caller is another gateway: who asked it. */
  readonly on_behalf_of?: string;
  readonly tenant?: string;
  /** Exactly what the handler will get. */
  readonly input: Json;
  /** The paths of fields that the caller sent and the handler will not get. */
  readonly dropped: readonly string[];
  /** The paths of fields that the caller did not send. */
  readonly filled: readonly string[];
  /** The protocol's own message, which the handler reads as `ctx.message`. */
  readonly message?: Json;
  /** The task that this one is an operator's retry of. */
  readonly retry_of?: string;
  readonly retried_by?: string;
  readonly requested_at: string;
  readonly expires_at: string;
  readonly approved_by: readonly string[];
}

const MAX_PAGE_BYTES = 2 ** 20;

/** A task that does not exist and one that is not theirs to approve read the same. */
function notYours(id: string): TercetError {
  return new TercetError('unknown_task', `There is no task ${quote(id)} of which you are an approver.`);
}

/** What one approver may see and decide. */
export class Approver {
  constructor(
    private readonly options: ApproverOptions,
    private readonly origin: Origin,
    private readonly scope: TenantScope,
  ) {}

  async inbox(filter: Pick<TaskFilter, 'cursor' | 'limit'> = {}): Promise<Page<HeldCall>> {
    const { store, hasTenants } = this.options;
    const { caller } = this.origin;
    // Until there are tenants, tasks are in no tenant's index.
    const scope = caller.tenant !== undefined || hasTenants?.() ? this.scope : 'all';
    const held = { ...filter, states: ['awaiting_approval'] } as const;
    // A page of calls with large inputs is cut short, and its cursor leads to the rest.
    let bytes = 0;
    const isFull = (task: TaskRecord) => (bytes += task.bytes) > MAX_PAGE_BYTES;
    const page = await listTasks(store, { scope }, held, (task) => this.isMine(task), isFull);
    const read = () => Promise.all(page.tasks.map((task) => this.describe(task)));
    return { ...page, tasks: await readWithRoom(this.origin, bytes, read) };
  }

  /** The one call that a link names, or why it does not wait for this approver. */
  async find(id: string): Promise<{ call?: HeldCall; whyNot?: string }> {
    const task = (await this.options.tasks.find(id))?.value;
    if (!task || !isInScope(this.scope, task.caller)) return { whyNot: notYours(id).message };
    if (task.state !== 'awaiting_approval' || !this.isMine(task))
      return { whyNot: this.whyNot(task).message };
    return { call: await readWithRoom(this.origin, task.bytes, () => this.describe(task)) };
  }

  /**
   * Resolves to the task's new state: still `awaiting_approval` where another rule's approver has yet to agree.
   * @param requestedAt That of the call as the approver read it. A call can be held again, with another input.
   */
  async decide(id: string, decision: 'approve' | 'reject', reason?: string, requestedAt?: number) {
    const { catalog, tasks } = this.options;
    const by = this.origin.caller;
    const { stored } = await tasks.update(id, (task) => {
      if (!isInScope(this.scope, task.caller)) throw notYours(id);
      if (task.state !== 'awaiting_approval' || !mayDecide(catalog, task, by)) throw this.whyNot(task);
      if (requestedAt !== undefined && requestedAt !== task.changedAt)
        throw new TercetError(
          'wrong_state',
          'The call has been held again since you read it. Read it once more.',
        );
      if (decision === 'approve')
        return [{ type: 'approve', by, last: !missingApprovals(catalog, task, [by]).length }];
      const message = `An approver rejected the call${reason ? `: ${reason}` : '.'}`;
      return [{ type: 'reject', by, error: { code: 'rejected', message } }];
    });
    if (!stored) throw notYours(id);
    const task = stored.value;
    observeAction(this.options, this.origin, decision === 'approve' ? 'approved' : 'rejected', task);
    return { task_id: task.id, state: task.state };
  }

  private isMine(task: TaskRecord): boolean {
    return isInScope(this.scope, task.caller) && mayDecide(this.options.catalog, task, this.origin.caller);
  }

  private whyNot(task: TaskRecord): TercetError {
    const { caller } = this.origin;
    if (isAskedBy(task.caller, caller) && !task.parent) {
      return new TercetError('forbidden', 'Nobody can decide on their own call. Ask an approver.');
    }
    if (task.retriedBy === caller.id)
      return new TercetError(
        'forbidden',
        'Nobody can decide on a retry that they asked for. Ask another approver.',
      );
    const isApprover = mayDecide(this.options.catalog, { ...task, approvedBy: [] }, caller);
    if (!isApprover) return notYours(task.id);
    const why = task.state === 'awaiting_approval' ? 'has your part of its approval' : `is ${task.state}`;
    return new TercetError('wrong_state', `The task ${why}, so there is nothing for you to decide.`);
  }

  private async describe(task: TaskRecord): Promise<HeldCall> {
    const { catalog, tasks } = this.options;
    const [log, parent] = await Promise.all([
      tasks.log(task.id, 0, task.cursor),
      task.parent && tasks.find(task.parent.id),
    ]);
    const { input: sent, message } = callIn(task, log);
    const input = decodeJson(heldInputIn(log) ?? sent);
    return {
      task_id: task.id,
      tool: task.tool,
      description: catalog.entries.get(task.tool)?.info.description,
      effect: task.terms.effect,
      held_by: approvalRulesOf(catalog, task),
      caller: task.caller.id,
      called_by: parent?.value.tool,
      on_behalf_of: describeOnBehalfOf(task.caller),
      tenant: task.caller.tenant,
      input,
      ...droppedAndFilled(decodeJson(sent), input),
      message,
      retry_of: task.retryOf,
      retried_by: task.retriedBy,
      requested_at: new Date(task.changedAt).toISOString(),
      expires_at: new Date(task.changedAt + this.options.expiryMs).toISOString(),
      approved_by: (task.approvedBy ?? []).map(({ id }) => id),
    };
  }
}
