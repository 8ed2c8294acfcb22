import { isObject, propertiesOf } from 'tercet/shell';
import type { Answers, Json, JsonObject, JsonSchema, Questions } from 'tercet/shell';
import { hasOnly, soleField, type Contents } from './contents.js';

const BOOLEANS = new Map([
  ['yes', true],
  ['true', true],
  ['no', false],
  ['false', false],
]);

/** The answers that a follow-up message gives, or nothing if it cannot be read as any. */
export function answersIn(contents: Contents, questions: Questions): Answers | undefined {
  const [first, ...others] = Object.entries(questions);
  const sole = first && others.length === 0 ? { key: first[0], schema: first[1].schema } : undefined;
  const fields = sole ? propertiesOf(sole.schema) : {};

  const given =
    contents.find((object) => isExplicit(object) || hasOnly(object, fields) || hasOnly(object, questions)) ??
    contents.data[0];
  if (given) {
    if (sole && hasOnly(given, fields)) return { answers: { [sole.key]: given } };
    if (isExplicit(given)) return given;
    const isKeyed = !sole || hasOnly(given, questions);
    return { answers: isKeyed ? (given as Record<string, Json>) : { [sole.key]: given } };
  }

  const answer = sole && fromText(contents.lastText, sole.schema);
  return answer && { answers: { [sole.key]: answer } };
}

function isExplicit(object: JsonObject): boolean {
  const { answers = {}, declined = [] } = object;
  const namesKeys = Array.isArray(declined) && declined.every((key) => typeof key === 'string');
  return hasOnly(object, { answers, declined }) && isObject(answers) && namesKeys;
}

/** Text as the answer to a question with one field, if it plainly is a value of that field's type. */
function fromText(text: string | undefined, schema: JsonSchema): JsonObject | undefined {
  const field = soleField(schema);
  if (!field || text === undefined) return undefined;
  const value = valueOf(text.trim(), field.types);
  return value === undefined ? undefined : { [field.name]: value };
}

function valueOf(text: string, types: readonly Json[]): Json | undefined {
  if (types.includes('string')) return text;
  const isNumeric = types.includes('number') || types.includes('integer');
  if (isNumeric && /^-?\d+(?:\.\d+)?$/.test(text)) return Number(text);
  return types.includes('boolean') ? BOOLEANS.get(text.toLowerCase().replace(/[.!]$/, '')) : undefined;
}
