import type { Json, JsonObject } from '#core';
import { isNumber } from '../../data/parse-json.js';

/** Which control a schema gets. `bytes` is text in base64. What no plain control can hold, such as a union, is `json`. */
export type Kind = 'text' | 'bytes' | 'number' | 'choice' | 'list' | 'fields' | 'json';

export interface FieldType {
  readonly kind: Kind;
  /** Without its `null` branch. */
  readonly schema: JsonObject;
  readonly isNullable: boolean;
  readonly options: readonly Json[];
}

export const EMPTY_VALUES: Partial<Record<Kind, Json>> = { text: '', bytes: '', list: [], fields: {} };

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && !isNumber(value);

export const asObject = (value: unknown): JsonObject => (isObject(value) ? value : {});

export const isSame = (a: Json | undefined, b: Json | undefined) => JSON.stringify(a) === JSON.stringify(b);

export function fieldTypeOf(given: JsonObject): FieldType {
  const { anyOf, oneOf, ...shared } = given;
  const branches = [anyOf ?? oneOf ?? []].flat().map(asObject);
  const [only, ...others] = branches.filter(({ type }) => type !== 'null');
  const schema = only && others.length === 0 ? { ...only, ...shared } : given;
  const isNullable = [given, ...branches].some(({ type }) => [type].flat().includes('null'));
  const options = optionsOf(schema);
  return { kind: options.length > 0 ? 'choice' : kindOf(schema), schema, isNullable, options };
}

function typeOf({ type }: JsonObject): Json | undefined {
  const types = [type].flat().filter((each) => each !== 'null');
  return types.length === 1 ? types[0] : undefined;
}

function optionsOf(schema: JsonObject): readonly Json[] {
  if (Array.isArray(schema.enum)) return schema.enum.filter((option) => option !== null);
  if (schema.const !== undefined) return [schema.const];
  return typeOf(schema) === 'boolean' ? [true, false] : [];
}

function kindOf(schema: JsonObject): Kind {
  const { contentEncoding, format, prefixItems, properties } = schema;
  switch (typeOf(schema)) {
    case 'string':
      return contentEncoding === 'base64' || format === 'byte' || format === 'binary' ? 'bytes' : 'text';
    case 'integer':
    case 'number':
      return 'number';
    case 'array':
      return prefixItems ? 'json' : 'list';
    default:
      return Object.keys(asObject(properties)).length > 0 ? 'fields' : 'json';
  }
}

/** Whether the control can show a value. One that was entered as JSON, or under an earlier schema, may be anything. */
export function canShow({ kind, options }: FieldType, value: Json | undefined): boolean {
  if (value === undefined || value === null) return true;
  return {
    text: typeof value === 'string',
    bytes: typeof value === 'string',
    number: isNumber(value),
    choice: options.some((option) => isSame(option, value)),
    list: Array.isArray(value),
    fields: isObject(value),
    json: true,
  }[kind];
}

/** What the schema asks of a value, in a few words. */
export function hintFor({ kind, schema }: FieldType): string {
  const { type, format, minimum, maximum, default: defaultValue } = schema;
  // Schema libraries give every integer the bounds of a JavaScript number.
  const bound = (label: string, value: Json | undefined) =>
    value === undefined || Math.abs(Number(JSON.stringify(value))) === Number.MAX_SAFE_INTEGER
      ? []
      : `${label} ${JSON.stringify(value)}`;
  const types = [format ?? type].flat().filter((word) => typeof word === 'string');
  return [
    kind === 'bytes' ? 'file, in base64' : types.join(' or ') || 'JSON',
    bound('from', minimum),
    bound('to', maximum),
    defaultValue === undefined ? [] : `default ${JSON.stringify(defaultValue)}`,
  ]
    .flat()
    .join(', ');
}
