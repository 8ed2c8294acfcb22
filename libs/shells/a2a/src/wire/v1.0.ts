import { jsonObject, TASK_STATES, type Json } from 'tercet/shell';
import { z } from 'zod';
import { STATES, type Send } from '../model.js';
import { listTasks } from '../operations/listing.js';
import { createConfig, deleteConfig, getConfig, listConfigs } from '../operations/push.js';
import { send, sendStreaming } from '../operations/send.js';
import { subscribe } from '../operations/streams.js';
import { cancelTask, getTask } from '../operations/tasks.js';
import { authScheme, base64, fields, headerValue, historyLength, id, integer } from './fields.js';
import { messageFields, optionalId, orAbsent, partList, pushFields, read } from './fields.js';
import { Streamed, type Method } from './method.js';

const CONTENTS = ['text', 'data', 'raw', 'url'] as const;

const part = fields({
  text: z.string().optional(),
  data: z.custom<Json>().optional(),
  raw: base64.optional(),
  url: z.string().optional(),
  filename: z.string().optional(),
  mediaType: z.string().optional(),
  metadata: jsonObject.optional(),
}).refine((given) => CONTENTS.filter((name) => given[name] !== undefined).length === 1, {
  error: 'expected exactly one of text, data, raw and url',
});

const push = {
  ...pushFields,
  authentication: fields({ scheme: authScheme, credentials: orAbsent(headerValue) }).optional(),
};

const sendParams = fields({
  message: fields({ ...messageFields, role: z.literal('ROLE_USER'), parts: partList(part) }),
  metadata: jsonObject.optional(),
  configuration: fields({
    returnImmediately: z.boolean().optional(),
    historyLength,
    taskPushNotificationConfig: fields(push).optional(),
  }).optional(),
});

function readSend(params: unknown): Send {
  const { message, metadata, configuration = {} } = read(sendParams, params);
  const { returnImmediately, historyLength, taskPushNotificationConfig: config } = configuration;
  const webhook = config && { ...config, version: '1.0' as const };
  return { message, metadata, blocking: !returnImmediately, historyLength, webhook };
}

const listParams = fields({
  contextId: optionalId,
  status: z
    .enum([...Object.values(STATES), 'TASK_STATE_UNSPECIFIED'])
    .transform((name) => TASK_STATES.find((state) => STATES[state] === name))
    .optional(),
  statusTimestampAfter: z.iso.datetime({ offset: true }).transform(Date.parse).optional(),
  pageSize: integer(z.int().min(1).max(100)).optional(),
  pageToken: optionalId,
  historyLength,
  includeArtifacts: z.union([z.boolean(), z.stringbool()], { error: 'expected true or false' }).optional(),
});

const taskParams = fields({ id, historyLength });
const newConfigParams = fields({ ...push, taskId: id });
const configParams = fields({ id, taskId: id });
const configsParams = fields({ taskId: id });

export const METHODS_1_0 = {
  SendMessage: (scope, params) => send(scope, readSend(params)),
  SendStreamingMessage: async (scope, params) => new Streamed(await sendStreaming(scope, readSend(params))),
  GetTask(scope, params) {
    const { id, historyLength } = read(taskParams, params);
    return getTask(scope, id, historyLength);
  },
  ListTasks: (scope, params) => listTasks(scope, read(listParams, params)),
  CancelTask: (scope, params) => cancelTask(scope, read(taskParams, params).id),
  SubscribeToTask: async (scope, params) => new Streamed(await subscribe(scope, read(taskParams, params).id)),
  CreateTaskPushNotificationConfig(scope, params) {
    const { taskId, ...config } = read(newConfigParams, params);
    return createConfig(scope, taskId, { ...config, version: '1.0' });
  },
  GetTaskPushNotificationConfig(scope, params) {
    const { taskId, id } = read(configParams, params);
    return getConfig(scope, taskId, id);
  },
  async ListTaskPushNotificationConfigs(scope, params) {
    return { configs: await listConfigs(scope, read(configsParams, params).taskId), nextPageToken: '' };
  },
  async DeleteTaskPushNotificationConfig(scope, params) {
    const { taskId, id } = read(configParams, params);
    await deleteConfig(scope, taskId, id);
    return {};
  },
  GetExtendedAgentCard: (scope) => scope.cards.extended(scope, '1.0'),
} satisfies Record<string, Method>;
