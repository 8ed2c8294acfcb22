import { decodeJson, isObject, propertiesOf } from 'tercet/shell';
import type { Answers, Json, JsonObject, JsonSchema, Questions } from 'tercet/shell';
import { hasOnlyKeysOf, singleField, type MessageContent } from './message-content.js';

const BOOLEANS = new Map([
  ['yes', true],
  ['true', true],
  ['no', false],
  ['false', false],
]);

/** The answers that a follow-up message gives, or nothing if it cannot be read as any. */
export function parseAnswers(content: MessageContent, questions: Questions): Answers | undefined {
  const [first, ...others] = Object.entries(questions);
  const onlyQuestion = first && others.length === 0 ? { key: first[0], schema: first[1].schema } : undefined;
  const fields = onlyQuestion ? propertiesOf(onlyQuestion.schema) : {};

  const given = findAnswer(content, questions) ?? content.data[0];
  if (given) {
    if (onlyQuestion && hasOnlyKeysOf(given, fields)) return { answers: { [onlyQuestion.key]: given } };
    if (isExplicit(given)) return given;
    const isKeyed = !onlyQuestion || hasOnlyKeysOf(given, questions);
    return { answers: isKeyed ? (given as Record<string, Json>) : { [onlyQuestion.key]: given } };
  }

  const answer = onlyQuestion && fromText(content.lastText, onlyQuestion.schema);
  return answer && { answers: { [onlyQuestion.key]: answer } };
}

/** The JSON in a message that has the form of an answer to these questions. */
export function findAnswer(content: MessageContent, questions: Questions): JsonObject | undefined {
  const [first, ...others] = Object.values(questions);
  const fields = first && others.length === 0 ? propertiesOf(first.schema) : {};
  return content.find(
    (object) => isExplicit(object) || hasOnlyKeysOf(object, fields) || hasOnlyKeysOf(object, questions),
  );
}

function isExplicit(object: JsonObject): boolean {
  const { answers = {}, declined = [] } = object;
  const namesKeys = Array.isArray(declined) && declined.every((key) => typeof key === 'string');
  return hasOnlyKeysOf(object, { answers, declined }) && isObject(answers) && namesKeys;
}

/** Text as the answer to a question with one field, if it is clearly a value of that field's type. */
function fromText(text: string | undefined, schema: JsonSchema): JsonObject | undefined {
  const field = singleField(schema);
  if (!field || text === undefined) return undefined;
  const value = valueOf(text.trim(), field.types);
  return value === undefined ? undefined : { [field.name]: value };
}

function valueOf(text: string, types: readonly Json[]): Json | undefined {
  if (types.includes('string')) return text;
  const isNumeric = types.includes('number') || types.includes('integer');
  if (isNumeric && /^-?\d+(?:\.\d+)?$/.test(text)) return decodeJson(text.replace(/^(-?)0+(?=\d)/, '$1'));
  return types.includes('boolean') ? BOOLEANS.get(text.toLowerCase().replace(/[.!]$/, '')) : undefined;
}
