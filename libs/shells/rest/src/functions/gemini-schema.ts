import { dereference, isObject, type Json, type JsonSchema } from 'tercet/shell';
import { objectOf, objectsIn, textOf } from './format.js';
import { demote } from './parameters.js';

/** What Gemini documents of JSON Schema, less references: it takes a recursive one only in an optional field. */
const SUPPORTED = new Set([
  ...['type', 'format', 'title', 'description', 'enum', 'minimum', 'maximum', 'anyOf'],
  ...['items', 'prefixItems', 'minItems', 'maxItems', 'properties', 'additionalProperties', 'required'],
]);

/** These tell a model nothing, so they are not even described. */
const BOOKKEEPING = /^(?:\$.*|x-.*|definitions)$/;

/** A recursive schema is written out this many times over, in at most so many copies in all. */
const REPEATS = 2;
const MOST_COPIES = 100;

/** The schema within Gemini's subset. It accepts all that the original does, and describes the rules that it lost. */
export function geminiSchema(root: JsonSchema): JsonSchema {
  let copies = 0;

  /** One object, in place of a reference and of `allOf`. */
  function flatten(given: JsonSchema, path: JsonSchema[]): JsonSchema {
    const { $ref, allOf, ...own } = given;
    const parts = objectsIn(allOf) ?? [];
    const target = dereference(given, root);
    if (target !== given) {
      const mayCopy = path.filter((outer) => outer === target).length < REPEATS && copies++ < MOST_COPIES;
      path.push(target);
      parts.push(
        mayCopy ? target : { type: target.type, description: 'Nested too deeply to describe here.' },
      );
    }
    return parts.reduce((all, part) => merge(flatten(part, path), all), own);
  }

  function convert(given: Json | undefined, outer: readonly JsonSchema[]): JsonSchema {
    const path = [...outer];
    const entries = Object.entries(flatten(objectOf(given), path));
    const {
      oneOf,
      const: only,
      ...node
    } = Object.fromEntries(entries.filter(([key]) => !BOOKKEEPING.test(key)));
    const each = (list: Json | undefined) => objectsIn(list)?.map((child) => convert(child, path));
    const one = (child: Json | undefined) => (isObject(child) ? convert(child, path) : child);
    const fields = Object.entries(objectOf(node.properties)).map(
      ([name, child]) => [name, convert(child, path)] as const,
    );
    const isField = (name: Json) => Object.hasOwn(objectOf(node.properties), textOf(name));
    const choices = only === undefined ? node.enum : [only];
    const isPlain =
      Array.isArray(choices) && choices.every((value) => ['string', 'number'].includes(typeof value));
    const converted = {
      ...node,
      enum: choices,
      anyOf: each(node.anyOf ?? oneOf),
      items: one(node.items),
      prefixItems: each(node.prefixItems),
      properties: node.properties && Object.fromEntries(fields),
      // Without the patterns, the fields that match them count as additional.
      additionalProperties: node.patternProperties ? undefined : one(node.additionalProperties),
      required: Array.isArray(node.required) ? node.required.filter(isField) : undefined,
    };
    return demote(converted, (keyword) => !SUPPORTED.has(keyword) || (keyword === 'enum' && !isPlain));
  }

  return convert(root, []);
}

function merge(base: JsonSchema, own: JsonSchema): JsonSchema {
  const required = [base.required, own.required].flatMap((names) => (Array.isArray(names) ? names : []));
  return {
    ...base,
    ...own,
    ...(base.properties && { properties: { ...objectOf(base.properties), ...objectOf(own.properties) } }),
    ...(required.length > 0 && { required: [...new Set(required)] }),
  };
}
