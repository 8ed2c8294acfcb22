import { isDeepStrictEqual } from 'node:util';
import { isFinal, TercetError, type Task } from 'tercet/shell';
import type { Send } from '../model.js';
import { answersIn } from '../reading/answers.js';
import { Contents } from '../reading/contents.js';
import type { Scope } from '../scope.js';
import { messageIn, taskOf } from '../writing/task.js';
import { NOT_AN_ANSWER } from '../writing/wording.js';
import { follow } from './push.js';
import type { Accepted } from './start.js';

/** Takes a message to a task that exists as the answer to its questions. */
export async function resume(scope: Scope, send: Send, task: Task): Promise<Accepted> {
  const { tasks } = scope.gateway;
  const { message, webhook } = send;
  const isRepeated = await isRepeat(scope, send, task);
  if (!isRepeated && !task.questions) {
    const advice = isFinal(task.state) ? 'Send it as a new task.' : 'It has no question open.';
    throw new TercetError('wrong_state', `The task is ${task.state}, so it takes no message. ${advice}`);
  }
  // A first message that is sent again may have been cut off before its webhook was stored.
  if (webhook) await follow(scope, task.id, webhook, isRepeated ? 0 : task.cursor);
  if (isRepeated) return { task };

  const answers = answersIn(new Contents(message, scope.site.limits), task.questions ?? {});
  if (!answers) {
    const unchanged = taskOf(task, await tasks.history(task), send.historyLength);
    const question = unchanged.status.message;
    const parts = [{ text: NOT_AN_ANSWER }, ...(question?.parts ?? [])];
    unchanged.status.message = question && { ...question, messageId: `${question.messageId}.again`, parts };
    return { reply: { task: unchanged } };
  }

  try {
    return { task: await tasks.respond(task.id, { ...answers, message }) };
  } catch (error) {
    // The same message may have reached another replica at the same time.
    const now = await tasks.get(task.id);
    if (await isRepeat(scope, send, now)) return { task: now };
    throw error;
  }
}

async function isRepeat({ gateway, options }: Scope, { message, clientId }: Send, task: Task) {
  if (clientId === undefined && !options.deduplicate) return false;
  const sent = (await gateway.tasks.history(task)).flatMap((event) => messageIn(event) ?? []);
  if (clientId === undefined) return sent.some(({ messageId }) => messageId === message.messageId);
  // Messages had no ids in 0.1, so only the first can be told from an answer that happens to be like an earlier one.
  return isDeepStrictEqual(sent[0]?.parts, JSON.parse(JSON.stringify(message.parts)));
}
