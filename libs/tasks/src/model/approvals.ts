import {
  encodeChecked,
  isAmong,
  isAnonymous,
  type ApprovalRule,
  type Approvals,
  type Call,
  type Caller,
  type CallerIdentity,
  type Catalog,
} from '#core';
import { fingerprintOf } from './keys.js';
import type { Ending } from './machine.js';
import type { LogEntry } from './log.js';
import { toCaller, type TaskRecord } from './record.js';

/**
 * The whitelist as it is now decides, as it may have changed since the call. Where it asks for no approval, a held
 * task keeps what it was held for, since this process may be the one with the older configuration.
 */
export function approvalRulesOf({ whitelist }: Catalog, task: TaskRecord): ApprovalRule[] {
  const current = whitelist.approvalRulesFor(toCaller(task.caller), task.tool, task.metConditions ?? []);
  return current.length > 0 ? current : (task.heldFor ?? []).map((approvers) => ({ approvers }));
}

export function requiredApprovals(catalog: Catalog, task: TaskRecord): Approvals {
  return approvalRulesOf(catalog, task).map(({ approvers }) => approvers);
}

/** @param also Counted as having approved, besides those who have. */
export function missingApprovals(
  catalog: Catalog,
  task: TaskRecord,
  also: readonly Caller[] = [],
): Approvals {
  const given = [...(task.approvedBy ?? []).map(toCaller), ...also];
  return requiredApprovals(catalog, task).filter(
    (approvers) => !given.some((person) => isAmong(person, approvers)),
  );
}

/** Holds a call for its approvers, with the input that its handler would get. */
export function holdFor(call: Call): Ending & { type: 'hold' } {
  return { type: 'hold', approvals: call.approvals, metConditions: call.metConditions, ...shown(call.input) };
}

/** A checked input as approvers are shown it. */
export function shown(checkedInput: unknown): { input: string; digest: string } {
  const input = encodeChecked(checkedInput);
  return { input, digest: fingerprintOf('', input) };
}

/** The input that a task was last held with. */
export function heldInputIn(log: readonly LogEntry[]): string | undefined {
  return log.flatMap((entry) => (entry.type === 'state' ? (entry.input ?? []) : [])).at(-1);
}

/**
 * Nobody decides on their own call, and a retry is also the call of the operator who asked for it. Ids alone are
 * compared, since one person may be staff under one tenant and a caller under another.
 */
export function mayDecide(catalog: Catalog, task: TaskRecord, person: Caller): boolean {
  if (isAnonymous(person) || isAskedBy(task.caller, person) || person.id === task.retriedBy) return false;
  return missingApprovals(catalog, task).some((approvers) => isAmong(person, approvers));
}

/** Also through other gateways. Each gateway has keys of its own, but may share an issuer, and so its people, with this one. */
export function isAskedBy({ id, onBehalfOf }: CallerIdentity, person: Caller): boolean {
  if (id === person.id) return true;
  return onBehalfOf !== undefined && !person.id.startsWith('key:') && isAskedBy(onBehalfOf, person);
}
