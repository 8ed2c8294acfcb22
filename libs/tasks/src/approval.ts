import { isAmong, isAnonymous, type Approvals, type Caller, type Catalog } from '#core';
import type { TaskRecord } from './record.js';

/**
 * The approvals that a task still needs. The whitelist as it is now decides, as it may have changed since the call.
 * Where it asks for none, a held task keeps what it was held for: this process may have the older configuration.
 */
export function missingApprovals(
  catalog: Catalog,
  task: TaskRecord,
  also: readonly Caller[] = [],
): Approvals {
  const given = [...(task.approvedBy ?? []), ...also];
  const current = catalog.whitelist.approvalsFor(task.caller, task.tool);
  const needed = current.length > 0 ? current : (task.heldFor ?? []);
  return needed.filter((approvers) => !given.some((approver) => isAmong(approver, approvers)));
}

/** Nobody decides on their own call. */
export function mayDecide(catalog: Catalog, task: TaskRecord, person: Caller): boolean {
  if (isAnonymous(person) || person.id === task.caller.id) return false;
  return missingApprovals(catalog, task).some((approvers) => isAmong(person, approvers));
}
