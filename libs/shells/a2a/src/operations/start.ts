import { randomUUID } from 'node:crypto';
import { isAnonymous, quote, TercetError, toError } from 'tercet/shell';
import type { Outcome, Task, TaskEvent } from 'tercet/shell';
import type { Message, Send, SendResult, Webhook } from '../model.js';
import { choose, type Choice } from '../reading/choice.js';
import { Contents } from '../reading/contents.js';
import type { Scope } from '../scope.js';
import { partsOf } from '../writing/parts.js';
import { newPlaceholder, placeholderTask, save, type Placeholder } from './placeholders.js';
import { follow } from './push.js';

/** How long a call that need not be stored may take to become a Message, when its caller is not waiting for it. */
const GRACE = 250;

/** A message has had its effect: there is a whole reply already, or a task to report on. */
export type Accepted =
  | { reply: SendResult }
  /** `events` is there if it is known without reading the task's log. */
  | { reply?: never; task: Task; events?: TaskEvent[] };

/** Makes the call that a message asks for, or asks what is missing. */
export async function start(scope: Scope, send: Send, earlier?: Placeholder): Promise<Accepted> {
  const { site, options, gateway } = scope;
  const contextId = earlier?.contextId ?? send.message.contextId ?? newContextId();
  const key = earlier?.key ?? send.clientId;
  const webhook = send.webhook ?? webhookOf(scope, earlier);

  const { skill, input } = choiceIn(scope, send, earlier);
  if (skill === undefined || input === undefined) {
    const blank = earlier ?? newPlaceholder(scope, key ?? randomUUID(), contextId);
    const sealedWebhook = webhook && site.secrets.seal('webhook', webhook);
    const placeholder = await save(scope, { ...blank, skill, sealedWebhook, changedAt: Date.now() });
    return { reply: { task: placeholderTask(scope, placeholder) } };
  }

  const tool = gateway.view.find(skill);
  if (tool?.builtin) throw new TercetError('unknown_tool', `There is no tool ${quote(skill)}.`);
  const record = tool?.effect === 'write' || key !== undefined || webhook !== undefined;
  const isAwaited = send.blocking && !webhook && !tool?.slow;
  const patience = isAwaited ? site.tasks.wait : record || tool?.slow ? 0 : GRACE;
  const message = Object.assign({}, send.message, { contextId });
  const outcome = await gateway.call({
    tool: skill,
    input,
    message,
    contextId,
    idempotencyKey: key ?? (options.deduplicate ? message.messageId : undefined),
    record,
    detachOnOutput: true,
    wait: Math.min(patience, options.blockingWait),
  });

  const { task } = outcome;
  if (!task) return { reply: { message: messageOf(outcome, contextId) } };

  const isNamed = key !== undefined && !isAnonymous(gateway.caller);
  const promised = earlier ?? (isNamed ? newPlaceholder(scope, key, contextId) : undefined);
  if (promised && promised.id !== task.id) await save(scope, { ...promised, became: task.id });
  if (webhook) await follow(scope, task.id, webhook, 0);
  if (!outcome.uneventful) return { task };
  return { task, events: [{ type: 'message', message, cursor: 1, at: task.createdAt }] };
}

/** A UUID that starts with the time (version 7), so that the store writes new contexts side by side. */
function newContextId(): string {
  const time = Date.now().toString(16).padStart(12, '0');
  return `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
}

/** A follow-up may name another skill than the one whose input was asked for. */
function choiceIn(
  { site, options, gateway: { view }, skill }: Scope,
  send: Send,
  earlier?: Placeholder,
): Choice {
  const contents = new Contents(send.message, site.limits);
  const named = skill ?? skillIdIn(send);
  const choice = choose(contents, view, { named, defaultSkill: earlier?.skill ?? options.defaultSkill });
  return choice.skill === undefined && earlier?.skill
    ? choose(contents, view, { named: earlier.skill })
    : choice;
}

/** A Message cannot say that it failed, so a failure without a task is an error. */
function messageOf(outcome: Outcome, contextId: string): Message {
  if (outcome.type === 'failure') throw toError(outcome.error);
  const parts = outcome.type === 'result' ? partsOf(outcome.result) : [];
  return { messageId: randomUUID(), role: 'ROLE_AGENT', parts, contextId };
}

function skillIdIn({ message, metadata }: Send): string | undefined {
  const id = message.metadata?.skillId ?? metadata?.skillId;
  return typeof id === 'string' && id !== '' ? id : undefined;
}

function webhookOf({ site }: Scope, placeholder?: Placeholder): Webhook | undefined {
  const sealed = placeholder?.sealedWebhook;
  return sealed ? (site.secrets.open('webhook', sealed) as Webhook | undefined) : undefined;
}
