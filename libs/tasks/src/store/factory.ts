import { randomUUID } from 'node:crypto';
import { authenticatedId, encodeJson, type Call, type Caller, type Origin, type Tracer } from '#core';
import type { Clock } from '../clock.js';
import { draftQuestions } from '../model/draft.js';
import { fingerprintOf } from '../model/keys.js';
import type { Action } from '../model/machine.js';
import type { LogEntry } from '../model/log.js';
import { initialFields, termsOf, type TaskRecord } from '../model/record.js';
import { isNeededByUndo } from '../model/undo.js';
import type { RetryPlan } from '../model/retry.js';
import type { TaskIds } from './ids.js';
import type { TaskQueue } from './queue.js';

/** A task that is not stored yet, and the action that opens its log. */
export interface NewTask {
  readonly record: TaskRecord;
  readonly opening: Action;
}

export interface TaskFactoryOptions {
  readonly ids: TaskIds;
  readonly queue: Pick<TaskQueue, 'nextPriority'>;
  readonly clock: Clock;
  readonly hasTenants?: () => boolean;
  readonly tracer?: Tracer;
}

/** Makes the ids and the first records of tasks. */
export class TaskFactory {
  constructor(private readonly options: TaskFactoryOptions) {}

  /** The id that a call has if it is stored. */
  idFor({ parent, follows, idempotencyKey, origin, request }: Call): string {
    if (parent) return parent.childId;
    // An operator's retry has the same id, so of the two only one runs.
    if (follows) return this.idForRetry(follows);
    if (idempotencyKey !== undefined) return this.idForKey(origin.caller, idempotencyKey);
    return request.draftId ?? randomUUID();
  }

  idForKey(caller: Caller, key: string): string {
    return this.options.ids.forKey(caller, key);
  }

  idForChild(parentId: string, step: string): string {
    return this.options.ids.derive('call', parentId, step);
  }

  /** It comes from the store's own secret, and so outlasts a rotation of `secrets`. */
  callbackToken(id: string, signal: string): string {
    return this.options.ids.derive('callback', id, signal).replaceAll('-', '');
  }

  stepKey(id: string, step: string): string {
    return this.options.ids.derive('step', id, step);
  }

  fromCall(call: Call, id = this.idFor(call)): NewTask {
    const { queue, clock, tracer } = this.options;
    const { origin, request, entry, parent } = call;
    const { caller, shell, requestId } = origin;
    const input = encodeJson(request.input ?? {});
    const mayBeRepeated = call.idempotencyKey !== undefined || request.draftId !== undefined;
    const terms = termsOf(entry);
    const record: TaskRecord = {
      id,
      tool: entry.info.name,
      caller,
      outsideTenants: parent?.outsideTenants ?? this.isOutsideTenants(caller),
      shell,
      endpoint: terms.nests ? origin.endpoint : undefined,
      requestId,
      contextId: request.contextId,
      abilities: request.abilities,
      traceparent: tracer?.current(),
      fingerprint: mayBeRepeated ? fingerprintOf(entry.info.name, input) : undefined,
      parent: parent && { id: parent.id, depth: parent.depth, asCaller: parent.asCaller },
      retriedBy: parent?.retriedBy,
      terms,
      version: entry.version > 1 ? entry.version : undefined,
      sensitive: entry.sensitive,
      priority: queue.nextPriority(authenticatedId(caller)),
      ...initialFields(clock.now()),
    };
    return { record, opening: { type: 'call', input, message: request.message } };
  }

  draft(id: string, { caller, shell, requestId }: Origin, tool: string, contextId?: string): TaskRecord {
    return {
      ...{ id, tool, shell, requestId, contextId },
      caller,
      outsideTenants: this.isOutsideTenants(caller),
      terms: { replayable: false, attempts: 0, timeout: 0 },
      priority: 0,
      ...initialFields(this.options.clock.now()),
      draft: true,
      state: 'input_required',
      questions: draftQuestions(tool),
    };
  }

  /** A task has at most one retry, so asking twice at once makes one. */
  idForRetry(id: string): string {
    return this.options.ids.derive('retry', id);
  }

  /** A task of the same caller and with the same input, but without its approvals. */
  retryOf(
    ended: TaskRecord,
    plan: RetryPlan & { from: TaskRecord; opening: Action },
    origin: Origin,
  ): NewTask {
    const { from, opening, startsOver } = plan;
    const record = {
      ...this.successorOf(ended, this.idForRetry(ended.id)),
      requestId: origin.requestId,
      contextId: ended.contextId,
      retryOf: ended.id,
      retriedBy: origin.caller.id,
      ...(!startsOver && { keysOf: from.keysOf ?? from.id, hasUndo: from.hasUndo }),
    };
    return { record, opening };
  }

  idForUndo(id: string): string {
    return this.options.ids.derive('undo', id);
  }

  undoOf(ended: TaskRecord, log: readonly LogEntry[]): NewTask {
    const { id, traceparent, approvedBy, heldInput, retriedBy } = ended;
    const record = {
      ...this.successorOf(ended, this.idForUndo(id)),
      ...{ traceparent, approvedBy, heldInput, retriedBy },
      undoOf: id,
      keysOf: ended.keysOf ?? id,
    };
    return { record, opening: { ...callIn(ended, log), inherited: log.filter(isNeededByUndo) } };
  }

  private successorOf(ended: TaskRecord, id: string): TaskRecord {
    const { tool, version, caller, outsideTenants, shell, requestId, abilities, terms, sensitive, priority } =
      ended;
    return {
      ...{
        id,
        tool,
        version,
        caller,
        outsideTenants,
        shell,
        requestId,
        abilities,
        terms,
        sensitive,
        priority,
      },
      endpoint: ended.endpoint,
      ...initialFields(this.options.clock.now()),
    };
  }

  private isOutsideTenants({ tenant }: Caller): true | undefined {
    return tenant === undefined && this.options.hasTenants?.() ? true : undefined;
  }
}

/** The call that a task's log starts with. */
export function callIn(task: TaskRecord, [first]: readonly LogEntry[]): LogEntry & { type: 'call' } {
  if (first?.type !== 'call') throw new Error(`The log of task ${task.id} does not start with its call.`);
  return first;
}
