import { hasCode, qualifiedId, type Task } from 'tercet/shell';
import type { Webhook } from '../model.js';
import type { RequestContext } from '../request-context.js';
import { addWebhook } from './webhooks.js';

/** Where an id that a caller knows, and that no task has, leads. */
interface Alias {
  readonly became: string;
}

/** What Tercet 0.1.0 kept for an hour, under an alias's key, in place of a draft. */
interface OldDraft {
  readonly became?: never;
  readonly key: string;
  readonly contextId: string;
  readonly skill?: string;
  readonly sealedWebhook?: string;
  readonly canceled?: boolean;
}

/** @throws TercetError `unknown_task` */
export async function findTask(context: RequestContext, id: string): Promise<Task> {
  const { tasks } = context.gateway;
  try {
    return await tasks.get(id);
  } catch (error) {
    const stored =
      hasCode(error, 'unknown_task') &&
      (await context.site.store.get<Alias | OldDraft>(aliasKey(context, id)));
    if (!stored) throw error;
    return stored.value.became === undefined
      ? migrate(context, id, stored.value)
      : tasks.get(stored.value.became);
  }
}

/** Gives nothing in place of the error `unknown_task`. */
export function ifKnown(task: Promise<Task>): Promise<Task | undefined> {
  return task.catch((error: unknown) => {
    if (hasCode(error, 'unknown_task')) return undefined;
    throw error;
  });
}

/** For a 0.1 client's own id, where the task got another from its tool's idempotency key. */
export async function saveAlias(context: RequestContext, id: string, became: string): Promise<void> {
  const { store, tasks } = context.site;
  await store.update<Alias>(aliasKey(context, id), () => ({ value: { became }, ttl: tasks.retention }));
}

async function migrate(context: RequestContext, id: string, old: OldDraft): Promise<Task> {
  const { gateway, site } = context;
  const draft = await gateway.tasks.saveDraft({ key: old.key, contextId: old.contextId, tool: old.skill });
  const webhook = old.sealedWebhook && site.secrets.open('webhook', old.sealedWebhook);
  if (webhook) await addWebhook(context, draft.id, webhook as Webhook, 0);
  await saveAlias(context, id, draft.id);
  return old.canceled ? gateway.tasks.cancel(draft.id) : draft;
}

function aliasKey({ gateway }: RequestContext, id: string): string {
  return `placeholder/${JSON.stringify([qualifiedId(gateway.caller), id])}`;
}
