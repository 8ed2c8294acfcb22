import { invalidInput, isAnonymous, type Task } from 'tercet/shell';
import type { Message } from '../model.js';
import { findAnswer } from '../parse/answers.js';
import { MessageContent } from '../parse/message-content.js';
import { isCall } from '../parse/select-skill.js';
import type { RequestContext } from '../request-context.js';
import { ifKnown } from './find-task.js';
import { findRootTask } from './tasks.js';

/**
 * The task that a message with no `taskId` answers: the one in its context that has a question open. Google's ADK
 * answers in this way. Anonymous callers have none, since anyone may choose the same `contextId`.
 * @throws TercetError `invalid_input` if it could answer several.
 */
export async function findAskingTask(context: RequestContext, message: Message): Promise<Task | undefined> {
  const { gateway, site, options } = context;
  const { contextId, messageId } = message;
  if (contextId === undefined || isAnonymous(gateway.caller)) return undefined;
  const content = new MessageContent(message, site.limits);
  if (content.data.some(isCall)) return undefined;

  const ownId = options.deduplicate ? gateway.tasks.idForKey(messageId) : undefined;
  // Sent again, an answer must find the same task, though its question is no longer open.
  const key = `answered/${ownId ?? ''}`;
  const [answered, open] = await Promise.all([
    ownId && site.store.get<string>(key),
    listOpen(context, contextId),
  ]);
  const earlier = answered && (await ifKnown(gateway.tasks.get(answered.value)));
  if (earlier) return earlier;

  // Nor does a message that once made a call answer a later question.
  if (open.length === 0 || (ownId && (await ifKnown(gateway.tasks.summary(ownId))))) return undefined;
  const task = choose(open, content);
  if (task && ownId) await site.store.update(key, () => ({ value: task.id, ttl: site.tasks.retention }));
  return task;
}

/** At a skill's own URL, only the tasks of that skill count. */
async function listOpen(context: RequestContext, contextId: string): Promise<Task[]> {
  const [{ tasks }, root] = await Promise.all([
    context.gateway.tasks.list({ contextId, states: ['input_required'] }),
    findRootTask(context, { contextId, status: 'input_required' }),
  ]);
  return [...tasks, ...(root ? [root] : [])].filter(({ tool }) => tool === (context.skill ?? tool));
}

/** A tool's question comes before a draft's. Drafts hold no work, so the newest will do. */
function choose(open: readonly Task[], content: MessageContent): Task | undefined {
  const calls = open.filter(({ draft }) => !draft);
  const fitting = calls.filter(({ questions = {} }) => findAnswer(content, questions));
  // Words could answer any question. A call, or data that fits none, answers none.
  const isWords = fitting.length === 0 && content.data.length === 0 && !content.find(isCall);
  const asking = isWords ? calls : fitting;
  if (asking.length < 2) return asking[0] ?? open.find(({ draft }) => draft);
  const tasks = asking.map(({ id, tool }) => `${id} (${tool})`).join(', ');
  const message = `several tasks in this context have a question open, so name one: ${tasks}`;
  throw invalidInput('params', [{ path: 'message.taskId', message }]);
}
