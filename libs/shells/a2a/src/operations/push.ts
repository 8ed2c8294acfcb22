import { hash } from 'node:crypto';
import { invalidInput, quote, TercetError, type Follower } from 'tercet/shell';
import { A2aError } from '../errors.js';
import type { PushConfig, Webhook } from '../model.js';
import type { Scope } from '../scope.js';
import { locate } from './placeholders.js';

/** A configuration as its owner reads it back. Credentials go only one way. */
export type StoredConfig = PushConfig & { id: string; taskId: string };

/** Refuses a webhook before anything is done on its account. Its address is checked again at each connection. */
export async function checkWebhook(scope: Scope, { url }: PushConfig): Promise<void> {
  ensureOffered(scope);
  try {
    await scope.site.outbound.check(url);
  } catch (error) {
    if (!(error instanceof TercetError)) throw error;
    throw invalidInput('push configuration', [{ path: 'url', message: error.message.replace(/\.$/, '') }]);
  }
}

/** Has the events after a cursor sent to a webhook. Without an id, sending the same URL again replaces it. */
export async function follow({ gateway }: Scope, taskId: string, webhook: Webhook, cursor: number) {
  const follower = { id: webhook.id ?? hash('sha256', webhook.url).slice(0, 32), data: webhook };
  await (await gateway.followersOf(taskId)).put(follower, cursor);
  return configOf(taskId, follower);
}

export async function createConfig(scope: Scope, id: string, webhook: Webhook): Promise<StoredConfig> {
  const task = await taskFor(scope, id);
  await checkWebhook(scope, webhook);
  return follow(scope, task.id, webhook, task.cursor);
}

export async function listConfigs(scope: Scope, id: string): Promise<StoredConfig[]> {
  const task = await taskFor(scope, id);
  const followers = await (await scope.gateway.followersOf(task.id)).list();
  return followers.map((follower) => configOf(task.id, follower));
}

/** @param configId Older clients may leave it out, and mean the one that there is. */
export async function getConfig(scope: Scope, id: string, configId?: string): Promise<StoredConfig> {
  const found = (await listConfigs(scope, id)).find((config) => config.id === (configId ?? config.id));
  if (found) return found;
  const which = configId === undefined ? '' : ` ${quote(configId)}`;
  throw new A2aError('TASK_NOT_FOUND', `The task has no push configuration${which}.`);
}

export async function deleteConfig(scope: Scope, id: string, configId: string): Promise<void> {
  const task = await taskFor(scope, id);
  await (await scope.gateway.followersOf(task.id)).remove(configId);
}

async function taskFor(scope: Scope, id: string) {
  ensureOffered(scope);
  const { task } = await locate(scope, id);
  if (task) return task;
  throw new TercetError(
    'wrong_state',
    'The task has no skill yet. Send the webhook with the message that names one.',
  );
}

function ensureOffered({ options }: Scope): void {
  if (!options.push)
    throw new A2aError('PUSH_NOTIFICATION_NOT_SUPPORTED', 'This agent sends no push notifications.');
}

function configOf(taskId: string, { id, data }: Follower): StoredConfig {
  const { url, token, authentication } = data as Webhook;
  return { id, taskId, url, token, authentication: authentication && { scheme: authentication.scheme } };
}
