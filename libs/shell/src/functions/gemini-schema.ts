import { dereference, isObject, type Json, type JsonSchema } from '#core';
import { asObject, asObjects, asString } from './format.js';
import { moveToDescription } from './parameters.js';

/** The keywords that Gemini documents, without references: it accepts a recursive one only in an optional field. */
const SUPPORTED_KEYWORDS = new Set([
  ...['type', 'format', 'title', 'description', 'enum', 'minimum', 'maximum', 'anyOf'],
  ...['items', 'prefixItems', 'minItems', 'maxItems', 'properties', 'additionalProperties', 'required'],
]);

/** These tell a model nothing, so they are not even described. */
const IGNORED_KEYWORDS = /^(?:\$.*|x-.*|definitions)$/;

/** How many levels of a recursive schema are inlined. */
const MAX_RECURSION = 2;
/** How many references are inlined in the whole schema. */
const MAX_COPIES = 100;

/** Converts a schema to Gemini's subset. It accepts all that the original does, and rules that are lost go into descriptions. */
export function geminiSchema(root: JsonSchema): JsonSchema {
  let copies = 0;

  /** Inlines `$ref` and merges `allOf`. */
  function flatten(given: JsonSchema, path: JsonSchema[]): JsonSchema {
    const { $ref, allOf, ...own } = given;
    const parts = asObjects(allOf) ?? [];
    const target = dereference(given, root);
    if (target !== given) {
      const mayCopy =
        path.filter((outer) => outer === target).length < MAX_RECURSION && copies++ < MAX_COPIES;
      path.push(target);
      parts.push(
        mayCopy ? target : { type: target.type, description: 'Nested too deeply to describe here.' },
      );
    }
    return parts.reduce((all, part) => merge(flatten(part, path), all), own);
  }

  function convert(given: Json | undefined, outer: readonly JsonSchema[]): JsonSchema {
    const path = [...outer];
    const entries = Object.entries(flatten(asObject(given), path));
    const {
      oneOf,
      const: only,
      ...node
    } = Object.fromEntries(entries.filter(([key]) => !IGNORED_KEYWORDS.test(key)));
    const each = (list: Json | undefined) => asObjects(list)?.map((child) => convert(child, path));
    const one = (child: Json | undefined) => (isObject(child) ? convert(child, path) : child);
    const fields = Object.entries(asObject(node.properties)).map(
      ([name, child]) => [name, convert(child, path)] as const,
    );
    const isField = (name: Json) => Object.hasOwn(asObject(node.properties), asString(name));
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
    return moveToDescription(
      converted,
      (keyword) => !SUPPORTED_KEYWORDS.has(keyword) || (keyword === 'enum' && !isPlain),
    );
  }

  return convert(root, []);
}

function merge(base: JsonSchema, own: JsonSchema): JsonSchema {
  const required = [base.required, own.required].flatMap((names) => (Array.isArray(names) ? names : []));
  return {
    ...base,
    ...own,
    ...(base.properties && { properties: { ...asObject(base.properties), ...asObject(own.properties) } }),
    ...(required.length > 0 && { required: [...new Set(required)] }),
  };
}
