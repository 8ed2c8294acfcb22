import type { Issue } from '../errors.js';
import { isObject, listOf, type Json } from '../json.js';
import { JsonNumber } from '../json-number.js';
import { didYouMean, quote } from '../did-you-mean.js';
import { admitsType, branchesOf, choicesOf, valueAt } from './json/walk.js';
import type { JsonSchema } from './schema.js';

const MAX_ISSUES = 20;
const MAX_CHOICES = 25;

/** Collects the first issue of each field, up to a number that a model can still read. */
export class IssueList {
  private readonly messages = new Map<string, string>();

  constructor(private readonly root: unknown) {}

  get isFull(): boolean {
    return this.messages.size >= MAX_ISSUES;
  }

  add(keys: readonly PropertyKey[], message: string): void {
    const path = this.pathOf(keys);
    if (!this.isFull && !this.messages.has(path)) this.messages.set(path, message.replace(/\.$/, ''));
  }

  toArray(): Issue[] {
    return [...this.messages].map(([path, message]) => ({ path, message }));
  }

  private pathOf(keys: readonly PropertyKey[]): string {
    const steps = keys.map(String).map((key, index) => {
      const isIndex =
        typeof keys[index] === 'number' || Array.isArray(valueAt(this.root, keys.slice(0, index)));
      if (isIndex && /^\d+$/.test(key)) return `[${key}]`;
      if (!/^[\p{L}_$][\p{L}\d_$-]{0,63}$/u.test(key)) return `[${quote(key)}]`;
      return index === 0 ? key : `.${key}`;
    });
    return steps.join('');
  }
}

export function missing(schema: JsonSchema): string {
  const wanted = expectation(schema);
  return wanted ? `missing, expected ${wanted}` : 'missing';
}

export function mismatch(schema: JsonSchema, value: unknown): string {
  const names = choicesOf(schema).filter((choice) => typeof choice === 'string');
  const hint = typeof value === 'string' ? suggestion(value, names) : '';
  return `expected ${expectation(schema) || 'something else'}, got ${kindOf(value, schema)}${hint}`;
}

export function unknownField(name: string, known: readonly string[]): string {
  const others = known.length > 0 ? `, expected only ${listed(known)}` : '';
  return `unknown field${suggestion(name, known) || others}`;
}

function suggestion(name: string, candidates: readonly string[]): string {
  return didYouMean(name, candidates).replace(/^ D(.*)$/s, ' (d$1)');
}

/** What a schema asks for, as a noun phrase: `an integer from 1 to 100`. Empty if it takes anything. */
function expectation(schema: JsonSchema): string {
  const choices = choicesOf(schema);
  if (choices.length > 0) return `${choices.length > 1 ? 'one of ' : ''}${listed(choices)}`;
  const branches = branchesOf(schema).map(expectation).filter(Boolean);
  const types = schema.type === undefined ? impliedTypes(schema) : listOf(schema.type);
  return [...new Set(branches.length > 0 ? branches : types.map((type) => phrase(type, schema)))].join(
    ' or ',
  );
}

function impliedTypes(schema: JsonSchema): string[] {
  const keywords = Object.keys(schema).join(' ');
  const signs = { string: /Length|pattern\b|format/, number: /imum|multipleOf/, array: /items/i };
  return Object.entries(signs).flatMap(([type, sign]) => (sign.test(keywords) ? [type] : []));
}

function phrase(type: Json, schema: JsonSchema): string {
  const words = (...parts: (string | false)[]) => parts.filter(Boolean).join(' ');
  const { multipleOf, items } = schema;
  switch (type) {
    case 'string':
      return words('a string', sized(schema.minLength, schema.maxLength, 'character'), formOf(schema));
    case 'integer':
    case 'number':
      return words(
        type === 'integer' ? 'an integer' : 'a number',
        bounds(schema),
        typeof schema.format === 'string' && `in ${schema.format} format`,
        typeof multipleOf === 'number' && `in steps of ${multipleOf}`,
      );
    case 'array': {
      const each = isObject(items) && !schema.prefixItems && expectation(items);
      const array = words('an array', sized(schema.minItems, schema.maxItems, 'item'));
      return words(array, schema.uniqueItems === true && 'without repeats', each && `(each ${each})`);
    }
    case 'object':
      return 'an object';
    case 'boolean':
      return 'true or false';
    default:
      return 'null';
  }
}

/** A format's name says more than the long pattern that zod publishes beside it. */
function formOf({ format, pattern }: JsonSchema): string {
  if (typeof pattern === 'string' && (format === undefined || pattern.length < 40))
    return `matching /${pattern}/`;
  return typeof format === 'string' ? `in ${format} format` : '';
}

function bounds(schema: JsonSchema): string {
  // zod bounds every integer by the safe range, which is not worth saying.
  const [least, most, above, below] = ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum']
    .map((keyword) => schema[keyword])
    .map((bound) =>
      typeof bound === 'number' && Math.abs(bound) !== Number.MAX_SAFE_INTEGER ? `${bound}` : '',
    );
  if (least && most) return `from ${least} to ${most}`;
  return [
    least && `of at least ${least}`,
    above && `above ${above}`,
    most && `of at most ${most}`,
    below && `below ${below}`,
  ]
    .filter(Boolean)
    .join(' and ');
}

function sized(least: Json | undefined, most: Json | undefined, unit: string): string {
  const hasLeast = typeof least === 'number' && least > 0;
  if (typeof most !== 'number') return hasLeast ? `of at least ${count(least, unit)}` : '';
  if (least === most) return `of ${count(most, unit)}`;
  return `of ${hasLeast ? `${least} to` : 'at most'} ${count(most, unit)}`;
}

/** Text is measured, never repeated: it may be a secret, and messages are logged. */
function kindOf(value: unknown, schema: JsonSchema): string {
  const isRightType = admitsType(schema, value);
  if (typeof value === 'string') {
    if (value === '') return 'an empty string';
    if (!isRightType || branchesOf(schema).length > 0) return 'a string';
    return (schema.minLength ?? schema.maxLength)
      ? `a string of ${count(lengthOf(value), 'character')}`
      : 'a different string';
  }
  if (Array.isArray(value)) return isRightType ? `an array of ${count(value.length, 'item')}` : 'an array';
  if (typeof value === 'number') return isRightType ? `${value}` : `the number ${value}`;
  if (value instanceof JsonNumber) return 'a number that would be rounded';
  if (value === undefined) return 'nothing';
  return isObject(value) ? 'an object' : JSON.stringify(value);
}

/** In code points, as JSON Schema counts. */
export function lengthOf(text: string): number {
  return text.replace(/[\uD800-\uDBFF][\uDC00-\uDFFF]/g, '_').length;
}

function count(amount: number, unit: string): string {
  return `${amount} ${unit}${amount === 1 ? '' : 's'}`;
}

function listed(values: readonly Json[]): string {
  const shown = values.slice(0, MAX_CHOICES).map((value) => JSON.stringify(value));
  return shown.join(', ') + (values.length > shown.length ? ` and ${values.length - shown.length} more` : '');
}
