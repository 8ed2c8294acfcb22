import { hasCode, invalidInput, isSettled, TercetError, type Task, type TaskEvent } from 'tercet/shell';
import type { Send, SendResult, StreamEvent } from '../model.js';
import type { Scope } from '../scope.js';
import { addressOf } from '../writing/status.js';
import { taskOf } from '../writing/task.js';
import { locate, type Found } from './placeholders.js';
import { checkWebhook } from './push.js';
import { resume } from './resume.js';
import { start, type Accepted } from './start.js';
import { replyOnly, streamFrom } from './streams.js';

export async function send(scope: Scope, params: Send): Promise<SendResult> {
  const deadline = performance.now() + scope.options.blockingWait;
  const accepted = await accept(scope, params);
  if (accepted.reply) return accepted.reply;

  const { tasks } = scope.gateway;
  let { task } = accepted;
  let events: TaskEvent[] = [];
  try {
    const ms = deadline - performance.now();
    const waits = params.blocking && ms > 0 && !isSettled(task.state);
    if (waits) task = await tasks.wait(task.id, { ms, signal: scope.request.signal });
    events = accepted.events && !waits ? accepted.events : await tasks.history(task);
  } catch (error) {
    // The task exists, so an outage now must not keep its id from the caller.
    if (!hasCode(error, 'unavailable')) throw error;
  }
  return { task: taskOf(task, events, params.historyLength) };
}

export async function sendStreaming(scope: Scope, params: Send): Promise<AsyncIterable<StreamEvent>> {
  scope.request.reserveStream();
  const accepted = await accept(scope, { ...params, blocking: false });
  return accepted.reply ? replyOnly(accepted.reply) : streamFrom(scope, accepted.task, params);
}

async function accept(scope: Scope, params: Send): Promise<Accepted> {
  const { message, clientId, webhook } = params;
  if (webhook) await checkWebhook(scope, webhook);
  if (message.taskId === undefined && clientId === undefined) return start(scope, params);

  const found = await (clientId ? locateByClientId(scope, clientId) : locate(scope, message.taskId ?? ''));
  if (!found) return start(scope, params);
  // A 0.1 client may make up a new sessionId for every request, as the first SDK did.
  if (!clientId) checkContext(found.task ?? found.placeholder, message.contextId);
  if (found.task) return resume(scope, params, found.task);
  if (!found.placeholder.canceled) return start(scope, params, found.placeholder);
  throw new TercetError(
    'wrong_state',
    'The task is canceled, so it takes no message. Send it as a new task.',
  );
}

/** An anonymous caller's own ids find nothing, so it goes on with the id that it was given. */
async function locateByClientId(scope: Scope, clientId: string): Promise<Found | undefined> {
  try {
    return await locate(scope, scope.gateway.tasks.idForKey(clientId) ?? clientId);
  } catch (error) {
    if (hasCode(error, 'unknown_task')) return undefined;
    throw error;
  }
}

function checkContext(task: Pick<Task, 'id' | 'contextId'>, given: string | undefined): void {
  if (given === undefined || given === addressOf(task).contextId) return;
  const issue = { path: 'message.contextId', message: 'expected the context of that task, or none' };
  throw invalidInput('params', [issue]);
}
