import { randomUUID } from 'node:crypto';
import { isAnonymous, quote, TercetError, type Task } from 'tercet/shell';
import type { Message, Send, SendResult, Webhook } from '../model.js';
import { choose } from '../reading/choice.js';
import { Contents } from '../reading/contents.js';
import type { Scope } from '../scope.js';
import { partsOf } from '../writing/parts.js';
import { newPlaceholder, placeholderTask, save, type Placeholder } from './placeholders.js';
import { follow } from './push.js';

/** How long a call that need not be stored may take to become a Message, when its caller is not waiting for it. */
const GRACE = 250;

/** A message has had its effect: there is a whole reply already, or a task to report on. */
export type Accepted = { reply: SendResult } | { reply?: never; task: Task };

/** Makes the call that a message asks for, or asks what is missing. */
export async function start(scope: Scope, send: Send, earlier?: Placeholder): Promise<Accepted> {
  const { site, options, gateway } = scope;
  const { view } = gateway;
  const contextId = earlier?.contextId ?? send.message.contextId ?? randomUUID();
  const message = { ...send.message, contextId };
  const messageKey = options.deduplicate ? message.messageId : undefined;
  const key = earlier?.key ?? send.clientId;
  const webhook = send.webhook ?? webhookOf(scope, earlier);

  const contents = new Contents(message, site.limits);
  const named = scope.skill ?? skillIdIn(send);
  let choice = choose(contents, view, { named, defaultSkill: earlier?.skill ?? options.defaultSkill });
  if (choice.skill === undefined && earlier?.skill) choice = choose(contents, view, { named: earlier.skill });

  const { skill, input } = choice;
  if (skill === undefined || input === undefined) {
    const blank =
      earlier ?? newPlaceholder(scope, key ?? `unrouted ${messageKey ?? randomUUID()}`, contextId);
    const sealedWebhook = webhook && site.secrets.seal('webhook', webhook);
    const placeholder = await save(scope, { ...blank, skill, sealedWebhook, changedAt: Date.now() });
    return { reply: { task: placeholderTask(scope, placeholder) } };
  }

  const tool = view.find(skill);
  if (tool?.builtin) throw new TercetError('unknown_tool', `There is no tool ${quote(skill)}.`);
  const record = tool?.effect === 'write' || key !== undefined || webhook !== undefined;
  const isAwaited = send.blocking && !webhook && !tool?.slow;
  const patience = isAwaited ? site.tasks.wait : record || tool?.slow ? 0 : GRACE;
  const outcome = await gateway.call({
    tool: skill,
    input,
    message,
    contextId,
    idempotencyKey: key ?? messageKey,
    record,
    detachOnOutput: true,
    wait: Math.min(patience, options.blockingWait),
  });

  const { task } = outcome;
  if (!task) {
    if (outcome.type === 'failure') throw new TercetError(outcome.error.code, outcome.error.message);
    const parts = outcome.type === 'result' ? partsOf(outcome.result) : [];
    const reply: Message = { messageId: randomUUID(), role: 'ROLE_AGENT', parts, contextId };
    return { reply: { message: reply } };
  }

  const isNamed = key !== undefined && !isAnonymous(gateway.caller);
  const promised = earlier ?? (isNamed ? newPlaceholder(scope, key, contextId) : undefined);
  if (promised && promised.id !== task.id) await save(scope, { ...promised, became: task.id });
  if (webhook) await follow(scope, task.id, webhook, 0);
  return { task };
}

function skillIdIn({ message, metadata }: Send): string | undefined {
  const id = message.metadata?.skillId ?? metadata?.skillId;
  return typeof id === 'string' && id !== '' ? id : undefined;
}

function webhookOf({ site }: Scope, placeholder?: Placeholder): Webhook | undefined {
  const sealed = placeholder?.sealedWebhook;
  return sealed ? (site.secrets.open('webhook', sealed) as Webhook | undefined) : undefined;
}
