import {
  isObject,
  quote,
  type Answers,
  type Json,
  type JsonObject,
  type Question,
  type Questions,
} from 'tercet/shell';
import { CODES, McpError } from '../protocol.js';
import { answerFrom, formOf } from './form.js';

/** The client capability that each kind of question needs. */
export const CAPABILITY: Readonly<Record<string, string>> = {
  form: 'elicitation',
  sampling: 'sampling',
  roots: 'roots',
};

/** A question as a request to the client. */
export function requestFor({ kind, message, schema, request }: Question): {
  method: string;
  params?: JsonObject;
} {
  if (kind === 'form')
    return { method: 'elicitation/create', params: { message, requestedSchema: formOf(schema) } };
  return kind === 'sampling'
    ? { method: 'sampling/createMessage', params: request }
    : { method: 'roots/list', params: {} };
}

/** What the client calls a question. */
export type KeyOf = (name: string) => string;

const asNamed: KeyOf = (name) => name;

export function inputRequestsFor(questions: Questions, keyOf = asNamed): object {
  return Object.fromEntries(
    Object.entries(questions).map(([name, question]) => [keyOf(name), requestFor(question)]),
  );
}

/**
 * The answers among a client's results, if there are any. Results for questions that are not open are ignored.
 * @throws McpError if a result has the wrong form.
 */
export function answersIn(responses: JsonObject, questions: Questions, keyOf = asNamed): Answers | undefined {
  const answers: [string, Json][] = [];
  const declined: string[] = [];
  for (const [name, { kind, schema }] of Object.entries(questions)) {
    const key = keyOf(name);
    if (!Object.hasOwn(responses, key)) continue;
    const response = responses[key];
    if (!isObject(response)) throw malformed(key, 'an object');
    const { action, content = {} } = response;

    if (action === 'decline' || action === 'cancel') declined.push(name);
    else if (kind !== 'form') answers.push([name, response]);
    else if (action === 'accept' && isObject(content)) answers.push([name, answerFrom(content, schema)]);
    else throw malformed(key, 'an "action" of accept, decline or cancel, with an object for "content"');
  }
  return answers.length + declined.length > 0
    ? { answers: Object.fromEntries(answers), declined }
    : undefined;
}

function malformed(key: string, expected: string): McpError {
  return new McpError(
    CODES.invalidParams,
    `The response to ${quote(key)} is malformed: expected ${expected}.`,
  );
}
