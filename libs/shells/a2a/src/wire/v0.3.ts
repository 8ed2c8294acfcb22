import { z } from 'zod';
import { jsonObject } from 'tercet/shell';
import { isAtRest } from '../model.js';
import type { A2aTask, Artifact, Message, Send, Status, StreamEvent } from '../model.js';
import { createConfig, deleteConfig, getConfig, listConfigs, type StoredConfig } from '../operations/push.js';
import { send, sendStreaming } from '../operations/send.js';
import { subscribe } from '../operations/streams.js';
import { cancelTask, getTask } from '../operations/tasks.js';
import { fields, historyLength, id, messageFields, optionalId, partList, read } from './fields.js';
import { legacyPart, legacyPush, legacyRole, writePart, writePush, writeRole, writeState } from './legacy.js';
import { Streamed, type Method } from './method.js';

/* https://a2a-protocol.org/v0.3.0/specification/ */

const sendParams = fields({
  message: fields({ ...messageFields, role: legacyRole, parts: partList(legacyPart) }),
  metadata: jsonObject.optional(),
  configuration: fields({
    blocking: z.boolean().optional(),
    historyLength,
    pushNotificationConfig: legacyPush.optional(),
  }).optional(),
});

function readSend(params: unknown): Send {
  const { message, metadata, configuration = {} } = read(sendParams, params);
  const { blocking = true, historyLength, pushNotificationConfig: config } = configuration;
  return { message, metadata, blocking, historyLength, webhook: config && { ...config, version: '0.3' } };
}

const taskParams = fields({ id, historyLength, pushNotificationConfigId: optionalId });
const newConfigParams = fields({ taskId: id, pushNotificationConfig: legacyPush });
const configParams = fields({ id, pushNotificationConfigId: id });

export const METHODS_0_3 = {
  'message/send': async (scope, params) => writeEvent(await send(scope, readSend(params))),
  'message/stream': async (scope, params) =>
    new Streamed(await sendStreaming(scope, readSend(params)), writeEvent),
  async 'tasks/get'(scope, params) {
    const { id, historyLength } = read(taskParams, params);
    return taskIn03(await getTask(scope, id, historyLength));
  },
  'tasks/cancel': async (scope, params) => taskIn03(await cancelTask(scope, read(taskParams, params).id)),
  'tasks/resubscribe': async (scope, params) =>
    new Streamed(await subscribe(scope, read(taskParams, params).id), writeEvent),
  async 'tasks/pushNotificationConfig/set'(scope, params) {
    const { taskId, pushNotificationConfig } = read(newConfigParams, params);
    return writeConfig(await createConfig(scope, taskId, { ...pushNotificationConfig, version: '0.3' }));
  },
  async 'tasks/pushNotificationConfig/get'(scope, params) {
    const { id, pushNotificationConfigId } = read(taskParams, params);
    return writeConfig(await getConfig(scope, id, pushNotificationConfigId));
  },
  'tasks/pushNotificationConfig/list': async (scope, params) =>
    (await listConfigs(scope, read(taskParams, params).id)).map(writeConfig),
  async 'tasks/pushNotificationConfig/delete'(scope, params) {
    const { id, pushNotificationConfigId } = read(configParams, params);
    await deleteConfig(scope, id, pushNotificationConfigId);
    return null;
  },
  'agent/getAuthenticatedExtendedCard': (scope) => scope.cards.extended(scope, '0.3'),
} satisfies Record<string, Method>;

export function taskIn03(task: A2aTask): object {
  const { status, artifacts, history } = task;
  return {
    kind: 'task',
    ...task,
    status: writeStatus(status),
    artifacts: artifacts?.map(writeArtifact),
    history: history?.map(writeMessage),
  };
}

function writeEvent(event: StreamEvent): object {
  if ('message' in event) return writeMessage(event.message);
  if ('task' in event) return taskIn03(event.task);
  if ('artifactUpdate' in event) {
    const update = event.artifactUpdate;
    return { kind: 'artifact-update', ...update, artifact: writeArtifact(update.artifact) };
  }
  const { status, ...address } = event.statusUpdate;
  return { kind: 'status-update', ...address, status: writeStatus(status), final: isAtRest(status) };
}

function writeMessage(message: Message): object {
  const parts = message.parts.map((part) => writePart(part, 'kind'));
  return { kind: 'message', ...message, role: writeRole(message.role), parts };
}

function writeStatus({ state, message, timestamp }: Status): object {
  return { state: writeState(state), message: message && writeMessage(message), timestamp };
}

function writeArtifact(artifact: Artifact): object {
  return { ...artifact, parts: artifact.parts.map((part) => writePart(part, 'kind')) };
}

function writeConfig(config: StoredConfig): object {
  return { taskId: config.taskId, pushNotificationConfig: writePush(config) };
}
