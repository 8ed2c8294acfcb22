import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import {
  hasCode,
  hasJsonNumber,
  invalidInput,
  isFinal,
  isSettled,
  quote,
  TercetError,
  toError,
} from 'tercet/shell';
import type { Outcome, Task, TaskEvent } from 'tercet/shell';
import type { Message, SendParams, SendResult, StreamEvent } from '../model.js';
import { parseAnswers } from '../parse/answers.js';
import { MessageContent } from '../parse/message-content.js';
import { isCall, selectAssistant, selectSkill, type SkillSelection } from '../parse/select-skill.js';
import { renderResult } from '../render/parts.js';
import { isOpenDraft, messageIn, renderDraft, renderTask, taskRefOf } from '../render/task.js';
import { hasLink, NOT_AN_ANSWER } from '../render/text.js';
import type { RequestContext } from '../request-context.js';
import { findSkill, matchSkills } from '../skills.js';
import { findTask, ifKnown, saveAlias } from './find-task.js';
import { findAskingTask } from './open-question.js';
import { checkWebhook } from './push.js';
import { streamFrom, streamOfReply } from './streams.js';
import { addWebhook, moveWebhooks } from './webhooks.js';

/** How long a non-blocking send waits for a call that need not be stored, so as to reply with a Message and no task. */
const NON_BLOCKING_WAIT_MS = 250;

/** What a message led to: a complete reply, or a task to report on. */
type SendOutcome =
  | { reply: SendResult }
  /** `events` is set if they are known without reading the task's log. */
  | { reply?: never; task: Task; events?: TaskEvent[] };

export async function send(context: RequestContext, params: SendParams): Promise<SendResult> {
  const deadline = performance.now() + context.options.blockingWait;
  const outcome = await handleMessage(context, params);
  if (outcome.reply) return outcome.reply;

  const { tasks } = context.gateway;
  let { task } = outcome;
  let events: TaskEvent[] = [];
  try {
    const ms = deadline - performance.now();
    const waits = params.blocking && ms > 0 && !isSettled(task.state);
    if (waits) task = await tasks.wait(task.id, { ms, signal: context.request.signal });
    events = outcome.events && !waits ? outcome.events : await tasks.history(task);
  } catch (error) {
    // The task exists, so an outage now must not keep its id from the caller.
    if (!hasCode(error, 'unavailable')) throw error;
  }
  return { task: renderTask(task, events, params.historyLength) };
}

export async function sendStreaming(
  context: RequestContext,
  params: SendParams,
): Promise<AsyncIterable<StreamEvent>> {
  context.request.reserveStream();
  const outcome = await handleMessage(context, { ...params, blocking: false });
  return outcome.reply ? streamOfReply(outcome.reply) : streamFrom(context, outcome.task, params);
}

/** Starts a call, or answers the questions of the task that the message is for. */
async function handleMessage(context: RequestContext, params: SendParams): Promise<SendOutcome> {
  const { message, clientId, webhook } = params;
  if (webhook) await checkWebhook(context, webhook);
  const found = await findAddressedTask(context, params);
  if (!found) return startCall(context, params);
  // A 0.1 client may make up a new sessionId for every request, as the first SDK did.
  if (!clientId) checkContextId(found, message.contextId);
  return isOpenDraft(found) ? startCall(context, params, found) : answerTask(context, params, found);
}

function findAddressedTask(
  context: RequestContext,
  params: SendParams,
): Promise<Task | undefined> | undefined {
  const { message, clientId } = params;
  // An anonymous caller has no idempotency keys, so it must use the real id that it was given.
  if (clientId) return ifKnown(findTask(context, context.gateway.tasks.idForKey(clientId) ?? clientId));
  if (message.taskId !== undefined) return findTask(context, message.taskId);
  return skillIdIn(params) === undefined ? findAskingTask(context, message) : undefined;
}

function checkContextId(task: Pick<Task, 'id' | 'contextId'>, given: string | undefined): void {
  if (given === undefined || given === taskRefOf(task).contextId) return;
  const issue = { path: 'message.contextId', message: 'expected the context of that task, or none' };
  throw invalidInput('params', [issue]);
}

/** Makes the call that a message asks for. If the skill or its input is missing, replies with a draft. */
async function startCall(context: RequestContext, params: SendParams, draft?: Task): Promise<SendOutcome> {
  const { site, options, gateway } = context;
  const { clientId, webhook } = params;
  const contextId = draft?.contextId ?? params.message.contextId ?? newContextId();

  const content = new MessageContent(params.message, site.limits);
  const { skill, input } = selectCall(context, params, content, draft);
  if (skill === undefined || input === undefined) {
    const task = await gateway.tasks.saveDraft({ id: draft?.id, key: clientId, contextId, tool: skill });
    if (webhook) await addWebhook(context, task.id, webhook, 0);
    if (!isOpenDraft(task)) return { task };
    const matches = skill === undefined ? await matchSkills(gateway.view, content.text) : [];
    return { reply: { task: renderDraft(task, gateway.view, matches) } };
  }

  const tool = gateway.view.find(skill);
  if (tool?.builtin) throw new TercetError('unknown_tool', `There is no tool ${quote(skill)}.`);
  const record =
    tool?.effect === 'write' || draft !== undefined || clientId !== undefined || webhook !== undefined;
  const isAwaited = params.blocking && !webhook && !tool?.slow;
  const waitMs = isAwaited ? site.tasks.wait : record || tool?.slow ? 0 : NON_BLOCKING_WAIT_MS;
  const message = Object.assign(
    {},
    hasJsonNumber(params.message) ? asStored(params.message) : params.message,
    { contextId },
  );
  const key = clientId ?? (options.deduplicate ? message.messageId : undefined);
  const outcome = await gateway.call({
    tool: skill,
    input,
    message,
    contextId,
    draftId: draft?.id,
    idempotencyKey: draft ? undefined : key,
    record,
    detachOnOutput: true,
    wait: Math.min(waitMs, options.blockingWait),
  });

  const { task } = outcome;
  if (!task) return { reply: { message: toReplyMessage(outcome, contextId) } };

  // A tool's own idempotency key decides the id, whichever one the caller already knows.
  const knownId = draft?.id ?? (clientId && gateway.tasks.idForKey(clientId));
  if (knownId && knownId !== task.id) await (draft ? moveWebhooks : saveAlias)(context, knownId, task.id);
  if (webhook) await addWebhook(context, task.id, webhook, 0);
  if (!outcome.uneventful) return { task };
  return { task, events: [{ type: 'message', message, cursor: 1, at: task.createdAt }] };
}

/** A UUID that starts with the time (version 7), so that new contexts are adjacent in the store's index. */
function newContextId(): string {
  const time = Date.now().toString(16).padStart(12, '0');
  return `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
}

/** A message to a draft may name a different skill from the one whose input was asked for. */
function selectCall(
  { options, gateway: { view }, skill }: RequestContext,
  params: SendParams,
  content: MessageContent,
  draft?: Task,
): SkillSelection {
  const named = skill ?? skillIdIn(params);
  const asked = draft && findSkill(view, draft.tool)?.name;
  const selection = selectSkill(content, view, {
    named,
    defaultSkill: asked ?? options.defaultSkill,
  });
  if (selection.skill !== undefined) return selection;
  return asked ? selectSkill(content, view, { named: asked }) : selectAssistant(content, view);
}

/** A Message cannot say that it failed, so a failure without a task is an error. */
function toReplyMessage(outcome: Outcome, contextId: string): Message {
  if (outcome.type === 'failure') throw toError(outcome.error);
  const parts = outcome.type === 'result' ? renderResult(outcome.result) : [];
  return { messageId: randomUUID(), role: 'ROLE_AGENT', parts, contextId };
}

function skillIdIn({ message, metadata }: SendParams): string | undefined {
  const id = message.metadata?.skillId ?? metadata?.skillId;
  return typeof id === 'string' && id !== '' ? id : undefined;
}

/** Treats a message to an existing task as the answer to its questions. */
async function answerTask(context: RequestContext, params: SendParams, task: Task): Promise<SendOutcome> {
  const { tasks } = context.gateway;
  const { message, webhook } = params;
  const content = new MessageContent(message, context.site.limits);
  const isRepeated = await isRepeat(context, params, task);
  const asksForNews =
    !isRepeated && !task.questions && !content.find(isCall) && lastWaitWasAuth(await tasks.history(task));
  if (!isRepeated && !asksForNews && !task.questions) {
    const advice = isFinal(task.state) ? 'Send it as a new task.' : 'It has no question open.';
    throw new TercetError('wrong_state', `The task is ${task.state}, so it takes no message. ${advice}`);
  }
  // A first message that is sent again may have been cut off before its webhook was stored.
  if (webhook) await addWebhook(context, task.id, webhook, isRepeated ? 0 : task.cursor);
  if (isRepeated || asksForNews) return { task };

  const answers = parseAnswers(content, task.questions ?? {});
  if (!answers) {
    const unchanged = renderTask(task, await tasks.history(task), params.historyLength);
    const question = unchanged.status.message;
    const parts = [{ text: NOT_AN_ANSWER }, ...(question?.parts ?? [])];
    unchanged.status.message = question && { ...question, messageId: `${question.messageId}.again`, parts };
    return { reply: { task: unchanged } };
  }

  try {
    return { task: await tasks.respond(task.id, { ...answers, message }) };
  } catch (error) {
    // The same message may have reached another replica at the same time.
    const current = await tasks.get(task.id);
    if (await isRepeat(context, params, current)) return { task: current };
    throw error;
  }
}

/**
 * Whether the caller last had to wait because the task was auth-required. That is settled outside the protocol, but
 * Mastra and ADK can only learn how it went by sending the task another message.
 */
function lastWaitWasAuth(events: readonly TaskEvent[]): boolean {
  const last = events.findLast(
    (event) => event.type === 'state' && isSettled(event.state) && !isFinal(event.state),
  );
  return last?.type === 'state' && (last.state === 'awaiting_approval' || hasLink(last.questions));
}

async function isRepeat({ gateway, options }: RequestContext, { message, clientId }: SendParams, task: Task) {
  if (clientId === undefined && !options.deduplicate) return false;
  const sent = (await gateway.tasks.history(task)).flatMap((event) => messageIn(event) ?? []);
  if (clientId === undefined) return sent.some(({ messageId }) => messageId === message.messageId);
  // 0.1 messages have no ids, so their content is compared. Only with the first: two answers may well be the same.
  return isDeepStrictEqual(sent[0]?.parts, asStored(message).parts);
}

/** A message is stored as plain JSON, where a `JsonNumber` is text. A handler must read the same on its first run. */
function asStored(message: Message): Message {
  return JSON.parse(JSON.stringify(message)) as Message;
}
