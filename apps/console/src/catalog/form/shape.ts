import type { Json, JsonObject } from '#core';

/** A control for one value. Having no value leaves the field out of the input. */
export interface Control {
  readonly value: Json | undefined;
  readonly onChange: (value: Json | undefined) => void;
}

export type Shape =
  | { readonly kind: 'choice'; readonly options: readonly Json[] }
  | { readonly kind: 'list'; readonly items: JsonObject }
  | { readonly kind: 'text' | 'number' | 'fields' | 'json' };

export const objectIn = (value: unknown): JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value) ? (value as JsonObject) : {};

/** Which control suits a schema. What no plain one can say, such as a union, is typed as JSON. */
export function shapeOf(schema: JsonObject): Shape {
  if (Array.isArray(schema.enum)) return { kind: 'choice', options: schema.enum };
  if (schema.const !== undefined) return { kind: 'choice', options: [schema.const] };
  const types = [schema.type].flat().filter((type) => type !== 'null');
  switch (types.length === 1 && types[0]) {
    case 'boolean':
      return { kind: 'choice', options: [true, false] };
    case 'string':
      return { kind: 'text' };
    case 'integer':
    case 'number':
      return { kind: 'number' };
    case 'array':
      return schema.prefixItems ? { kind: 'json' } : { kind: 'list', items: objectIn(schema.items) };
    default:
      return { kind: Object.keys(objectIn(schema.properties)).length > 0 ? 'fields' : 'json' };
  }
}

/** What the schema asks of a value, in a few words. */
export function hintFor({ type, format, minimum, maximum, default: preset }: JsonObject): string {
  const said = (words: string, value: Json | undefined) =>
    value === undefined ? [] : `${words} ${JSON.stringify(value)}`;
  const kind = [format ?? type].flat().filter((word) => typeof word === 'string');
  return [kind.join(' or ') || 'JSON', said('from', minimum), said('to', maximum), said('default', preset)]
    .flat()
    .join(', ');
}
