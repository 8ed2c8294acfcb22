import { randomUUID } from 'node:crypto';
import { jsonObject } from 'tercet/shell';
import { isAtRest, STATES } from '../model.js';
import type { A2aTask, Artifact, Message, Send, State, Status, StreamEvent, Webhook } from '../model.js';
import { createConfig, getConfig } from '../operations/push.js';
import { send, sendStreaming } from '../operations/send.js';
import { subscribe } from '../operations/streams.js';
import { cancelTask, getTask } from '../operations/tasks.js';
import type { Scope } from '../scope.js';
import { fields, historyLength, id, optionalId, partList, read } from './fields.js';
import { legacyPart, legacyPush, legacyRole, writePart, writePush, writeRole, writeState } from './legacy.js';
import { Streamed, type Method } from './method.js';

/* The first release, in which the client chose each task's id: https://github.com/a2aproject/A2A/tree/v0.1.0 */

const sendParams = fields({
  id,
  sessionId: optionalId,
  message: fields({ role: legacyRole, parts: partList(legacyPart), metadata: jsonObject.optional() }),
  metadata: jsonObject.optional(),
  historyLength,
  pushNotification: legacyPush.optional(),
});

const taskParams = fields({ id, historyLength });
const configParams = fields({ id, pushNotificationConfig: legacyPush });

/** A task's real id, and the id to show in its place. An anonymous caller's choice finds nothing, so is not shown. */
function idsOf({ gateway }: Scope, chosen: string): { real: string; shown?: string } {
  const real = gateway.tasks.idForKey(chosen);
  return real === undefined ? { real: chosen } : { real, shown: chosen };
}

/** A task had one webhook at most, so they all have one id. */
function webhookOf(config: Omit<Webhook, 'version'>, clientId: string | undefined): Webhook {
  return { ...config, id: 'default', version: '0.1', clientId };
}

function readSend(scope: Scope, params: unknown): [Send, string | undefined] {
  const { id, sessionId, message, pushNotification, ...rest } = read(sendParams, params);
  const { shown } = idsOf(scope, id);
  const webhook = pushNotification && webhookOf(pushNotification, shown);
  const identified = { ...message, messageId: randomUUID(), contextId: sessionId };
  return [{ ...rest, message: identified, clientId: id, blocking: true, webhook }, shown];
}

export const METHODS_0_1 = {
  async 'tasks/send'(scope, params) {
    const [request, shown] = readSend(scope, params);
    const result = await send(scope, request);
    if ('message' in result) throw new Error('A call with a client-chosen id was not stored.');
    return taskIn01(result.task, shown);
  },
  async 'tasks/sendSubscribe'(scope, params) {
    const [request, shown] = readSend(scope, params);
    return new Streamed(await sendStreaming(scope, request), (event) => writeEvent(event, shown));
  },
  async 'tasks/get'(scope, params) {
    const { id, historyLength } = read(taskParams, params);
    const { real, shown } = idsOf(scope, id);
    return taskIn01(await getTask(scope, real, historyLength), shown);
  },
  async 'tasks/cancel'(scope, params) {
    const { real, shown } = idsOf(scope, read(taskParams, params).id);
    return taskIn01(await cancelTask(scope, real), shown);
  },
  async 'tasks/resubscribe'(scope, params) {
    const { real, shown } = idsOf(scope, read(taskParams, params).id);
    return new Streamed(await subscribe(scope, real), (event) => writeEvent(event, shown));
  },
  async 'tasks/pushNotification/set'(scope, params) {
    const { id, pushNotificationConfig } = read(configParams, params);
    const { real, shown } = idsOf(scope, id);
    const config = await createConfig(scope, real, webhookOf(pushNotificationConfig, shown));
    return { id, pushNotificationConfig: writePush(config) };
  },
  async 'tasks/pushNotification/get'(scope, params) {
    const { id } = read(taskParams, params);
    return { id, pushNotificationConfig: writePush(await getConfig(scope, idsOf(scope, id).real)) };
  },
} satisfies Record<string, Method>;

/** `metadata.taskId` is the id by which every other version and protocol knows the task. */
export function taskIn01(
  { id, contextId, status, artifacts, history, metadata }: A2aTask,
  shown = id,
): object {
  return {
    id: shown,
    sessionId: contextId,
    status: writeStatus(status),
    artifacts: artifacts?.map(writeArtifact),
    history: history?.map(writeMessage),
    metadata: { ...metadata, taskId: id },
  };
}

/** A stream had only updates, so a snapshot is told as its status. */
function writeEvent(event: StreamEvent, shown: string | undefined): object {
  if ('message' in event) throw new Error('A call with a client-chosen id was not stored.');
  if ('task' in event)
    return { id: shown ?? event.task.id, status: writeStatus(event.task.status), final: false };
  if ('artifactUpdate' in event) {
    const { taskId, artifact, append, lastChunk } = event.artifactUpdate;
    return { id: shown ?? taskId, artifact: { ...writeArtifact(artifact), append, lastChunk } };
  }
  const { taskId, status } = event.statusUpdate;
  return { id: shown ?? taskId, status: writeStatus(status), final: isAtRest(status) };
}

function writeMessage({ role, parts, metadata }: Message): object {
  return { role: writeRole(role), parts: parts.map((part) => writePart(part, 'type')), metadata };
}

/** The nearest that 0.1 had to the states that came later. */
const NEAREST: Partial<Record<State, State>> = {
  [STATES.awaiting_approval]: STATES.queued,
  [STATES.rejected]: STATES.failed,
};

function writeStatus({ state, message, timestamp }: Status): object {
  return { state: writeState(NEAREST[state] ?? state), message: message && writeMessage(message), timestamp };
}

function writeArtifact({ artifactId, name, parts }: Artifact): object {
  return {
    name,
    index: Number(artifactId === 'output'),
    parts: parts.map((part) => writePart(part, 'type')),
  };
}
