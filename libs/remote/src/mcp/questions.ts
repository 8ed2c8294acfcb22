import { compileSchema, isObject, ToolError, type Json, type JsonObject } from '#core';
import type { Answers, Asking } from '../dialogue.js';

type Questions = Asking<unknown>['questions'];

/** @throws ToolError unless the parameters of an `elicitation/create` are a form that can be checked. */
export function formOf(params: Json | undefined): Questions[string] {
  const { message, requestedSchema }: JsonObject = isObject(params) ? params : {};
  try {
    if (typeof message === 'string' && isObject(requestedSchema))
      return { message, schema: compileSchema(requestedSchema, 'input').json };
  } catch (cause) {
    throw new ToolError('The server asked a question whose schema is not valid.', { cause });
  }
  throw new ToolError('The server asked for something other than a form, which is not passed on.');
}

/** The `inputRequests` of a result or a task. */
export function questionsIn(requests: Json | undefined): Questions {
  const entries = Object.entries(isObject(requests) ? requests : {}).map(([key, request]) => {
    const isForm = isObject(request) && request.method === 'elicitation/create';
    return [key, formOf(isForm ? request.params : undefined)] as const;
  });
  return Object.fromEntries(entries);
}

export function responseWith(answer: JsonObject | undefined): JsonObject {
  return answer ? { action: 'accept', content: answer } : { action: 'decline' };
}

export function responsesTo(keys: readonly string[], answers: Answers | undefined): JsonObject {
  return Object.fromEntries(keys.map((key) => [key, responseWith(answers?.[key])]));
}
