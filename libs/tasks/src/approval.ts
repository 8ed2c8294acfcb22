import { isAmong, isAnonymous, type Approvals, type Caller, type Catalog } from '#core';
import type { TaskRecord } from './record.js';

/** The approvals that a task still needs under the whitelist as it is now, which may have changed since the call. */
export function missingApprovals(
  catalog: Catalog,
  task: TaskRecord,
  also: readonly Caller[] = [],
): Approvals {
  const given = [...(task.approvedBy ?? []), ...also];
  const needed = catalog.whitelist.approvalsFor(task.caller, task.tool);
  return needed.filter((approvers) => !given.some((approver) => isAmong(approver, approvers)));
}

/** Nobody decides on their own call. */
export function mayDecide(catalog: Catalog, task: TaskRecord, person: Caller): boolean {
  if (isAnonymous(person) || person.id === task.caller.id) return false;
  return missingApprovals(catalog, task).some((approvers) => isAmong(person, approvers));
}
