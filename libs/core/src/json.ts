import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { TercetError } from './errors.js';
import {
  isDouble,
  isIntegerLiteral,
  JsonNumber,
  jsonNumberCounts,
  MAX_DOUBLE_DIGITS,
  MAX_SAFE_DIGITS,
  nearestDouble,
} from './json-number.js';

/** Any value that JSON can hold. */
export type Json = null | boolean | number | JsonNumber | string | Json[] | JsonObject;

/** A JSON object. A field that is `undefined` is left out when it is encoded. */
export interface JsonObject {
  [key: string]: Json | undefined;
}

export function isObject(value: unknown): value is JsonObject {
  return (
    typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof JsonNumber)
  );
}

/** Any JSON object, as it came. `z.record` would copy it. */
export const jsonObject = z.custom<JsonObject>(isObject, { error: 'expected an object' });

/** For a member that may hold one value or a list of them. */
export function listOf(value: Json | undefined): Json[] {
  return value === undefined ? [] : Array.isArray(value) ? value : [value];
}

/** The objects of a list in a foreign document, which may have one in place of a list. */
export function objectsOf(value: Json | undefined): JsonObject[] {
  return listOf(value).filter(isObject);
}

/** For a member of a foreign document that is ignored unless it is a string. */
export function asString(value: unknown): string | undefined {
  return typeof value === 'string' ? value : undefined;
}

/** `JSON.stringify`, typed as it behaves: `undefined` and functions have no JSON form. */
export const toJson = JSON.stringify as (value: unknown) => string | undefined;

/** What an object is, if its contents are not in its fields. Every built-in one has a tag that says so. */
export function opaqueKind(object: Record<string, unknown>): string | undefined {
  if (typeof object.then === 'function') return 'Promise';
  if (typeof object.pipe === 'function') return 'stream';
  const tag = Object.prototype.toString.call(object);
  return tag === '[object Object]' || tag === '[object Module]'
    ? undefined
    : tag.slice('[object '.length, -1);
}

/** A deep copy that shares its strings, which makes it many times faster than `structuredClone` or a round trip. */
export function copyJson<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(copyJson) as T;
  if (value instanceof JsonNumber) return value;
  // The spread defines each key, so assigning to one named `__proto__` afterwards sets no prototype.
  const copy = { ...value };
  for (const key in copy) if (typeof copy[key] === 'object') copy[key] = copyJson(copy[key]);
  return copy;
}

/**
 * Whether a `JsonNumber` is anywhere in a value.
 *
 * @example
 * hasJsonNumber(decodeJson('{"id":1234567890123456789}')); // true
 */
export function hasJsonNumber(value: unknown): boolean {
  if (jsonNumberCounts.made === 0 || typeof value !== 'object' || value === null) return false;
  if (Array.isArray(value)) return value.some(hasJsonNumber);
  for (const key in value) if (hasJsonNumber((value as JsonObject)[key])) return true;
  return value instanceof JsonNumber;
}

/** A value with each `JsonNumber` replaced. It is copied only if it has one. */
export function mapJsonNumbers<T>(
  value: T,
  replace: (number: JsonNumber) => Json,
  onCopy?: (copy: unknown[], original: unknown[]) => void,
): T {
  const visit = (part: unknown): unknown => {
    if (part instanceof JsonNumber) return replace(part);
    if (isObject(part))
      return Object.fromEntries(Object.entries(part).map(([key, item]) => [key, visit(item)]));
    if (!Array.isArray(part)) return part;
    const copy = part.map(visit);
    onCopy?.(copy, part);
    return copy;
  };
  return hasJsonNumber(value) ? (visit(value) as T) : value;
}

export function mapStrings(value: Json, change: (text: string) => string): Json {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapStrings(item ?? null, change)]),
  );
}

/** For a schema, or a document with schemas in it. A bound such as 2^63 - 1 is common there, and is compared as a double. */
export function withDoubles<T>(document: T): T {
  return mapJsonNumbers(document, nearestDouble);
}

/**
 * `JSON.stringify`, which also writes a `JsonNumber` or a `bigint` as the number that it is.
 *
 * @example
 * return { body: encodeJson({ output: outcome.result.value }) };
 */
export function encodeJson(value: unknown, indent?: number): string {
  const { encoded } = jsonNumberCounts;
  try {
    const text = JSON.stringify(value, undefined, indent);
    if (jsonNumberCounts.encoded === encoded) return text;
  } catch {
    // It has a bigint, or else fails in the same way below.
  }
  // Node 20 has no `JSON.rawJSON`. So each is written as a string that no caller can guess, and then unquoted.
  const mark = randomBytes(8).toString('hex');
  function marked(this: Record<string, unknown>, key: string, item: unknown) {
    const isNumber =
      typeof item === 'bigint' || (typeof item === 'string' && this[key] instanceof JsonNumber);
    return isNumber ? mark + String(item) : item;
  }
  return JSON.stringify(value, marked, indent).replace(new RegExp(`"${mark}([^"]+)"`, 'g'), '$1');
}

/**
 * `JSON.parse`, which gives a `JsonNumber` for each number that it would round.
 * @throws SyntaxError, or TercetError `too_large` past `maxDepth`.
 * @example
 * const result = decodeJson(outcome.result.plainJson);
 */
export function decodeJson(text: string, maxDepth = Infinity): Json {
  const rounded = JSON.parse(text) as Json;
  const quoted = quoteInexactNumbers(text, maxDepth);
  return quoted === undefined ? rounded : withJsonNumbers(rounded, JSON.parse(quoted) as Json);
}

/** What is a number in one reading of the text, and a string in the other, was quoted. */
function withJsonNumbers(rounded: Json, quoted: Json): Json {
  if (typeof rounded === 'number' && typeof quoted === 'string') return new JsonNumber(quoted);
  if (typeof rounded !== 'object' || rounded === null) return rounded;
  const [target, source] = [rounded, quoted] as [Record<string, Json>, Record<string, Json>];
  for (const key of Array.isArray(rounded) ? rounded.keys() : Object.keys(rounded))
    target[key] = withJsonNumbers(target[key] ?? null, source[key] ?? null);
  return rounded;
}

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
const NINE = 0x39;
const LETTER_E = 0x65;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;
/** Setting this bit makes a letter lower-case, and a bracket a brace. */
const FOLD = 0x20;
/** In fewer characters, and with no exponent, a number cannot be too small for a double. */
const MAX_PLAIN_LENGTH = 300;
const NUMBER = /[\d.e+-]+/iy;

/**
 * Valid JSON with quotes around each number that a double cannot hold, or nothing if there is none. Every request goes
 * through this, so it checks the depth in the same pass, and allocates nothing for an ordinary number.
 */
function quoteInexactNumbers(text: string, maxDepth: number): string | undefined {
  let quoted = '';
  let copied = 0;
  let depth = 0;
  for (let at = 0; at < text.length; at++) {
    let code = text.charCodeAt(at);
    if (code === QUOTE) {
      do at = text.indexOf('"', at + 1);
      while (text.charCodeAt(at - 1) === BACKSLASH && isEscaped(text, at));
    } else if (code >= ZERO && code <= NINE) {
      const first = at;
      let point = 0;
      while (code === ZERO || code === POINT) {
        if (code === POINT) point = at;
        code = text.charCodeAt(++at);
      }
      const significant = at;
      while (code >= POINT && code <= NINE) {
        if (code === POINT) point = at;
        code = text.charCodeAt(++at);
      }
      const isOrdinary =
        (code | FOLD) !== LETTER_E &&
        (point || at) - first <= MAX_SAFE_DIGITS &&
        at - significant - (point > significant ? 1 : 0) <= MAX_DOUBLE_DIGITS &&
        at - first < MAX_PLAIN_LENGTH;
      if (!isOrdinary) {
        const start = (NUMBER.lastIndex = text.charCodeAt(first - 1) === MINUS ? first - 1 : first);
        const literal = NUMBER.exec(text)?.[0] ?? '';
        at = start + literal.length;
        // JavaScript writes an integer from 1e21 with an exponent, which other languages do not read as an integer.
        if (isIntegerLiteral(literal) ? String(Number(literal)) !== literal : !isDouble(literal)) {
          quoted += `${text.slice(copied, start)}"${literal}"`;
          copied = at;
        }
      }
      at--;
    } else if ((code | FOLD) === CLOSE_BRACE) {
      depth--;
    } else if ((code | FOLD) === OPEN_BRACE && ++depth > maxDepth) {
      throw new TercetError(
        'too_large',
        `The JSON is nested past the limit of ${maxDepth} levels (limits.depth).`,
      );
    }
  }
  return copied === 0 ? undefined : quoted + text.slice(copied);
}

function isEscaped(text: string, quote: number): boolean {
  let before = quote - 1;
  while (text.charCodeAt(before) === BACKSLASH) before--;
  return (quote - before) % 2 === 0;
}
