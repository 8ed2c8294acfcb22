import { hash } from 'node:crypto';
import { isObject, TercetError, quote } from '#core';

const TASK_ID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

export function isTaskId(text: string): boolean {
  return TASK_ID.test(text);
}

export function unknownTask(id: string): TercetError {
  return new TercetError(
    'unknown_task',
    `There is no task ${quote(id)}. A finished task is kept for a limited time.`,
  );
}

/**
 * The id of the one task that some facts may have, such as a caller and their idempotency key.
 * Two replicas that create it at once then meet in one compare-and-swap. The salt keeps it unguessable,
 * and as half of the digest is dropped, it cannot be extended.
 */
export function deriveId(salt: string, ...facts: string[]): string {
  const hex = hash('sha256', JSON.stringify([salt, ...facts]));
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20, 32)}`;
}

/** A digest of a call that does not depend on the order of its input's keys. */
export function fingerprintOf(tool: string, inputJson: string): string {
  const ordered = JSON.stringify(JSON.parse(inputJson), (_key, value: unknown) =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  );
  return hash('sha256', `${tool} ${ordered}`, 'base64url').slice(0, 22);
}
