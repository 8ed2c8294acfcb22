import { randomUUID } from 'node:crypto';
import { TercetError, type Call, type Entry } from '#core';
import { deriveId, fingerprintOf } from './ids.js';
import type { StoredTask } from './ledger.js';
import type { Action } from './machine.js';
import type { TaskRecord, Terms } from './record.js';
import type { Services } from './services.js';

/** A task that is not stored yet, and the action that opens its log. */
export interface Draft extends StoredTask {
  readonly opening: Action;
}

export function termsOf({ replayable, attempts, timeout, concurrency, uses, onAbandon }: Entry): Terms {
  return {
    replayable,
    attempts,
    timeout,
    concurrency,
    nests: uses.length > 0 || undefined,
    tidies: onAbandon && true,
  };
}

export function keyedId(salt: string, caller: string, key: string): string {
  return deriveId(salt, 'key', caller, key);
}

/** The id that a call has if it is stored. */
export function taskIdFor({ nesting, idempotencyKey, origin }: Call, salt: string): string {
  if (nesting) return nesting.taskId;
  return idempotencyKey === undefined ? randomUUID() : keyedId(salt, origin.caller.id, idempotencyKey);
}

/** What every task starts with. */
export function unstarted(now = Date.now()) {
  return {
    state: 'queued',
    createdAt: now,
    changedAt: now,
    cursor: 0,
    bytes: 0,
    failures: 0,
    crashes: 0,
  } as const;
}

export function draftOf(call: Call, id: string, { ledger, tracer }: Services): Draft {
  const { origin, request, entry, nesting } = call;
  const inputJson = JSON.stringify(request.input ?? {});
  const { caller, shell, requestId } = origin;
  const value: TaskRecord = {
    id,
    tool: entry.info.name,
    caller: { id: caller.id, groups: caller.groups, scopes: caller.scopes },
    shell,
    requestId,
    contextId: request.contextId,
    abilities: request.abilities,
    traceparent: tracer?.current(),
    fingerprint: call.idempotencyKey === undefined ? undefined : fingerprintOf(entry.info.name, inputJson),
    parent: nesting && { id: nesting.parentId, depth: nesting.depth },
    terms: termsOf(entry),
    priority: ledger.backlogs.nextPriority(caller.id),
    ...unstarted(),
  };
  return { revision: 0, value, opening: { type: 'call', input: inputJson, message: request.message } };
}

/**
 * Stores a draft, or finds the task that an equal call stored under its id.
 * @throws TercetError `key_conflict` if that task is of another call.
 */
export async function createOrFind(
  { ledger }: Services,
  draft: Draft,
  actions: readonly Action[],
): Promise<StoredTask> {
  for (;;) {
    const created = await ledger.apply(draft, [draft.opening, ...actions]);
    if (typeof created !== 'string') return created;
    if (created !== 'conflict') throw new Error(`A new task was refused as ${created}.`);
    const earlier = await ledger.read(draft.value.id);
    if (!earlier) continue;
    if (earlier.value.fingerprint === draft.value.fingerprint) return earlier;
    throw new TercetError(
      'key_conflict',
      'This idempotency key was already used with another tool or input. Use a new key for a new call.',
    );
  }
}
