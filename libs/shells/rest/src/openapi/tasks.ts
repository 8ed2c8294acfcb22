import { z } from 'zod';
import { TASK_STATES, type JsonSchema } from 'tercet/shell';
import { answersBody, getQuery, listQuery } from '../tasks.js';
import { answer, ERROR_CODE, jsonContent, PROBLEM, schemaRef, TEXT } from './parts.js';

export const TASK_SCHEMA: JsonSchema = {
  type: 'object',
  properties: {
    task_id: TEXT,
    tool: TEXT,
    state: { type: 'string', enum: [...TASK_STATES] },
    progress: {
      type: 'object',
      properties: { done: { type: 'number' }, total: { type: 'number' }, message: TEXT },
      required: ['done'],
    },
    questions: {
      type: 'object',
      description: 'The open questions, by name.',
      additionalProperties: {
        type: 'object',
        properties: { message: TEXT, schema: { type: 'object' } },
        required: ['message', 'schema'],
      },
    },
    result: { description: 'What the call would have answered with 200.' },
    error: { type: 'object', properties: { code: ERROR_CODE, message: TEXT }, required: ['code', 'message'] },
    next: { type: 'string', description: 'What a model should call next.' },
  },
  required: ['task_id', 'tool', 'state'],
};

const ID = { name: 'task_id', in: 'path', required: true, schema: TEXT };

function schemaOf(checker: z.ZodObject) {
  const { $schema, ...schema } = z.toJSONSchema(checker, { io: 'input' });
  return schema;
}

const inQuery = (checker: z.ZodObject) =>
  Object.entries(schemaOf(checker).properties ?? {}).map(([name, schema]) => ({ name, in: 'query', schema }));

function operation(operationId: string, summary: string, rest: object, responses?: object): object {
  const success = responses ?? { 200: answer('The task.', schemaRef('Task')) };
  return { operationId, summary, tags: ['tasks'], ...rest, responses: { ...success, default: PROBLEM } };
}

const PAGE = {
  type: 'object',
  properties: { tasks: { type: 'array', items: schemaRef('Task') }, next_cursor: TEXT },
  required: ['tasks'],
};

/** Operations are named as the task_* tools are, since a handle's `next` tells a model to call those. */
export const TASK_PATHS = {
  '/api/tasks': {
    get: operation(
      'task_list',
      'List your tasks, latest change first, without their results.',
      { parameters: inQuery(listQuery) },
      { 200: answer('A page of tasks.', PAGE) },
    ),
  },
  '/api/tasks/{task_id}': {
    get: operation('task_get', 'Read a task.', { parameters: [ID, ...inQuery(getQuery)] }),
  },
  '/api/tasks/{task_id}/cancel': {
    post: operation('task_cancel', 'Stop a task that has not finished.', { parameters: [ID] }),
  },
  '/api/tasks/{task_id}/respond': {
    post: operation('task_respond', "Answer a task's questions.", {
      parameters: [ID],
      requestBody: { required: true, content: jsonContent(schemaOf(answersBody)) },
    }),
  },
  '/api/tasks/{task_id}/events': {
    get: operation(
      // No tool's name has a dot.
      'task.events',
      'Follow a task until it ends.',
      { parameters: [ID, { name: 'Last-Event-ID', in: 'header', schema: TEXT }] },
      {
        200: { description: 'Its events.', content: { 'text/event-stream': { schema: TEXT } } },
        204: { description: 'The task has ended, and no event is left.' },
      },
    ),
  },
};
