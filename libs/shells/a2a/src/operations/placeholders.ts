import { randomUUID } from 'node:crypto';
import { hasCode, TercetError, type Task } from 'tercet/shell';
import { STATES, type A2aTask, type Message } from '../model.js';
import type { Scope } from '../scope.js';
import { findSkill, skillsOf } from '../skills.js';
import { askForInput, askForSkill } from '../writing/wording.js';

const HOUR = 3_600_000;

/**
 * What stands under a task id while the caller has yet to say which tool they want.
 * The id is the one that `key` gives, so the task that follows takes the same id.
 */
export interface Placeholder {
  readonly id: string;
  readonly key: string;
  readonly contextId: string;
  readonly changedAt: number;
  /** Set if only the input is missing. */
  readonly skill?: string;
  /** The webhook that came with the first message. */
  readonly sealedWebhook?: string;
  readonly canceled?: boolean;
  /** The task's id where it had to differ: for an anonymous caller, or a tool with a key of its own. */
  readonly became?: string;
}

export type Found = { task: Task; placeholder?: never } | { placeholder: Placeholder; task?: never };

/** @throws TercetError `unknown_task` */
export async function locate(scope: Scope, id: string): Promise<Found> {
  const { tasks } = scope.gateway;
  try {
    return { task: await tasks.get(id) };
  } catch (error) {
    const stored = hasCode(error, 'unknown_task') && (await read(scope, id));
    if (!stored) throw error;
    const placeholder = stored.value;
    return placeholder.became ? { task: await tasks.get(placeholder.became) } : { placeholder };
  }
}

export function newPlaceholder({ gateway }: Scope, key: string, contextId: string): Placeholder {
  return { id: gateway.tasks.idForKey(key) ?? randomUUID(), key, contextId, changedAt: Date.now() };
}

/** Stores a placeholder, unless the one under its id has come to its end. Resolves to the one that stands. */
export async function save(scope: Scope, placeholder: Placeholder): Promise<Placeholder> {
  const { site, gateway } = scope;
  const max = site.limits.unfinishedTasks;
  const count = { add: `placeholders/${gateway.caller.id}`, amount: 1, max, ttl: HOUR };
  for (;;) {
    const { revision = 0, value: earlier } = (await read(scope, placeholder.id)) ?? {};
    if (earlier?.became || (earlier?.canceled && !placeholder.became)) return earlier;
    const ttl = placeholder.became ? site.tasks.retention : HOUR;
    const put = { put: keyOf(scope, placeholder.id), revision, value: placeholder, ttl };
    const commit = await site.store.commit(earlier || placeholder.became ? [put] : [put, count]);
    if (commit.applied) return placeholder;
    if (commit.refusedBy !== count) continue;
    const limit = `${max} messages an hour that name no skill (limits.unfinishedTasks)`;
    throw new TercetError('quota_exceeded', `You are at the limit of ${limit}. Name one, as the card shows.`);
  }
}

export function placeholderTask({ gateway }: Scope, placeholder: Placeholder): A2aTask {
  const { id, contextId, changedAt, canceled, skill = '' } = placeholder;
  const timestamp = new Date(changedAt).toISOString();
  if (canceled) return { id, contextId, status: { state: STATES.canceled, timestamp } };
  const tool = findSkill(gateway.view, skill);
  const parts = [{ text: tool ? askForInput(tool) : askForSkill(skillsOf(gateway.view)) }];
  const message: Message = {
    messageId: `${id}.${changedAt}`,
    role: 'ROLE_AGENT',
    parts,
    taskId: id,
    contextId,
  };
  return { id, contextId, status: { state: STATES.input_required, message, timestamp } };
}

function read(scope: Scope, id: string) {
  return scope.site.store.get<Placeholder>(keyOf(scope, id));
}

function keyOf({ gateway }: Scope, id: string): string {
  return `placeholder/${JSON.stringify([gateway.caller.id, id])}`;
}
