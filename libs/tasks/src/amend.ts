import type { TaskRecord } from './record.js';

/** Every field of a record, the optional ones included, so that the compiler notices one that is left out. */
type Whole = { [Field in keyof Required<TaskRecord>]: TaskRecord[Field] };

/**
 * `{ ...task, ...changes }`, several times faster. Records come from JSON in many shapes, and spreading those was the
 * largest single cost of a task; this gives them all one.
 */
export function amend(task: TaskRecord, ...changes: Partial<TaskRecord>[]): TaskRecord {
  const copy: Whole = {
    id: task.id,
    tool: task.tool,
    caller: task.caller,
    shell: task.shell,
    requestId: task.requestId,
    contextId: task.contextId,
    abilities: task.abilities,
    traceparent: task.traceparent,
    fingerprint: task.fingerprint,
    parent: task.parent,
    retryOf: task.retryOf,
    terms: task.terms,
    priority: task.priority,
    state: task.state,
    createdAt: task.createdAt,
    changedAt: task.changedAt,
    cursor: task.cursor,
    firstOutput: task.firstOutput,
    bytes: task.bytes,
    failures: task.failures,
    crashes: task.crashes,
    notBefore: task.notBefore,
    claim: task.claim,
    openSteps: task.openSteps,
    progress: task.progress,
    questions: task.questions,
    questionScope: task.questionScope,
    heldFor: task.heldFor,
    approvedBy: task.approvedBy,
    error: task.error,
    followedVia: task.followedVia,
  };
  for (const change of changes) Object.assign(copy, change);
  return copy;
}
