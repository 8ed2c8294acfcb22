import { isObject } from './json.js';
import { JsonNumber } from './json-number.js';
import { dereference } from './schema/json/references.js';
import { eachSchema, mapChildren, propertiesOf } from './schema/json/walk.js';
import type { JsonSchema } from './schema/schema.js';

export const MASKED = '[sensitive]';

/** Stands for every name, where a schema is sensitive as a whole. */
const ANY_FIELD = '*';
const NAMED_CHILD = /^\/(?:properties|\$defs|definitions)\//;
/** Shorter values turn up in all kinds of text by chance, so they are masked only in their own fields. */
const MIN_VALUE_LENGTH = 4;
/** Each value costs a pass over all text, and the caller chooses how many there are. */
const MAX_VALUES = 100;

/** The names of the fields, at any depth, that a schema marks as `sensitive`. A list of sensitive items is one too. */
export function sensitiveFields(root: JsonSchema): string[] {
  const isSensitive = (schema: JsonSchema) =>
    reachesSensitive(schema, root, (step) => !NAMED_CHILD.test(step));
  const names = new Set(isSensitive(root) ? [ANY_FIELD] : []);
  eachSchema(root, (schema) => {
    for (const [name, field] of Object.entries(propertiesOf(schema)))
      if (isObject(field) && isSensitive(field)) names.add(name);
  });
  return [...names];
}

/**
 * Whether a schema is marked `sensitive`, or has anything in it that is.
 * @param root The document in which its references are resolved.
 * @example
 * const pin = { type: 'string', sensitive: true };
 * const card = { type: 'object', properties: { pin } };
 * holdsSensitive(card, card); // true
 */
export function holdsSensitive(schema: JsonSchema, root: JsonSchema): boolean {
  return reachesSensitive(schema, root, () => true);
}

function reachesSensitive(
  schema: JsonSchema,
  root: JsonSchema,
  follows: (step: string) => boolean,
  seen = new Set<JsonSchema>(),
): boolean {
  if (seen.has(schema)) return false;
  seen.add(schema);
  let found = Boolean(schema.sensitive) || reachesSensitive(dereference(schema, root), root, follows, seen);
  mapChildren(schema, (child, step) => {
    found ||= follows(step) && reachesSensitive(child, root, follows, seen);
    return child;
  });
  return found;
}

/** Hides sensitive fields by their names, and their values in whatever other text repeats them. */
export class Mask {
  private readonly names = new Set<string>();
  /** Longest first, so that a value that holds another is masked whole. */
  private values: string[] = [];

  /** @param masksAllText For where the values are not known. */
  constructor(private masksAllText = false) {}

  /** Adds the names of fields, and the values that these fields have in some data. */
  learn(names: readonly string[], data: readonly unknown[]): this {
    for (const name of names) this.names.add(name);
    const values = new Set(this.values);
    const seen = new Set<object>();
    const collect = (value: unknown, isSensitive: boolean): void => {
      if (isContainer(value)) {
        if (seen.has(value)) return;
        seen.add(value);
        for (const [key, field] of Object.entries(value)) collect(field, isSensitive || this.hides(key));
        seen.delete(value);
      } else if (isSensitive && values.size <= MAX_VALUES) {
        const text = textOf(value) ?? '';
        // Error messages often quote a value as JSON.
        if (text.length >= MIN_VALUE_LENGTH) values.add(text).add(JSON.stringify(text).slice(1, -1));
      }
    };
    for (const each of data) collect(each, false);
    this.masksAllText ||= values.size > MAX_VALUES;
    this.values = [...values].sort((a, b) => b.length - a.length);
    return this;
  }

  text(text: string): string {
    if (this.masksAllText) return MASKED;
    let pieces = [text];
    for (const value of this.values)
      if (text.includes(value)) pieces = pieces.flatMap((piece) => piece.split(value));
    return pieces.join(MASKED);
  }

  /** A masked copy. A masked number or object becomes text. */
  data<T>(value: T): T {
    return this.names.size > 0 || this.masksAllText ? (this.copy(value, new Map()) as T) : value;
  }

  private copy(value: unknown, copies: Map<object, object>): unknown {
    if (!isContainer(value)) {
      const text = textOf(value);
      const masked = text === undefined ? text : this.text(text);
      return masked === text ? value : masked;
    }
    const known = copies.get(value);
    if (known) return known;
    const copy = Array.isArray(value) ? [] : {};
    copies.set(value, copy);
    for (const [key, field] of Object.entries(value)) {
      const masked = field !== undefined && this.hides(key) ? MASKED : this.copy(field, copies);
      // Not an assignment, which would lose a field called `__proto__`.
      Object.defineProperty(copy, key, {
        value: masked,
        enumerable: true,
        writable: true,
        configurable: true,
      });
    }
    return copy;
  }

  private hides(name: string): boolean {
    return this.names.has(name) || this.names.has(ANY_FIELD);
  }
}

function isContainer(value: unknown): value is object {
  if (typeof value !== 'object' || value === null) return false;
  return typeof (value as { toJSON?: unknown }).toJSON !== 'function';
}

function textOf(value: unknown): string | undefined {
  if (typeof value === 'string') return value;
  const isNumber = typeof value === 'number' || typeof value === 'bigint' || value instanceof JsonNumber;
  return isNumber ? String(value) : undefined;
}
