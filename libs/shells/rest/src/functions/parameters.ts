import { hasReferences, mapChildren, nestSchema, type JsonSchema } from 'tercet/shell';
import { asDraft2020 } from '../dialect.js';
import { aliasesIn, renamed } from './field-names.js';
import { objectOf, textOf } from './format.js';

/** OpenAI and Anthropic refuse every tool of a request if one has any of these at the root of its input. */
const NOT_AT_ROOT = ['anyOf', 'oneOf', 'allOf', 'not', 'enum', 'const'];

/** Takes keywords out of a schema and into its description. The model can still read them, and the server checks them. */
export function demote(schema: JsonSchema, isDemoted: (keyword: string) => boolean): JsonSchema {
  const entries = Object.entries(schema).filter(([, value]) => value !== undefined);
  const kept = Object.fromEntries(entries.filter(([keyword]) => !isDemoted(keyword)));
  const demoted = entries.filter(([keyword]) => isDemoted(keyword));
  if (demoted.length === 0) return kept;
  const note = `(Also: ${JSON.stringify(Object.fromEntries(demoted))})`;
  return { ...kept, description: `${textOf(kept.description)} ${note}`.trim() };
}

/** A tool's input as a plain object at the root, which is all that the vendors agree on. */
export function parametersOf(input: JsonSchema, fieldName?: RegExp): JsonSchema {
  let schema = withItems(asDraft2020(input));
  const aliases = aliasesIn(schema, fieldName);
  if (hasReferences(schema) && (aliases.size > 0 || NOT_AT_ROOT.some((keyword) => keyword in schema))) {
    // References may lead to what is about to change, so they get the original to lead to.
    const { $defs, definitions, $id, ...root } = nestSchema(schema, '/$defs/input');
    schema = { ...root, $defs: { input: { ...root, $defs, definitions, $id } } };
  }
  const { properties, required } = schema;
  return {
    ...demote(schema, (keyword) => NOT_AT_ROOT.includes(keyword)),
    type: 'object',
    properties: renamed(objectOf(properties), aliases),
    ...(Array.isArray(required) && { required: required.map((name) => aliases.get(textOf(name)) ?? name) }),
  };
}

/** OpenAI refuses an array that does not describe its items, even a tuple. */
function withItems(schema: JsonSchema): JsonSchema {
  const node = mapChildren(schema, withItems);
  if (![node.type].flat().includes('array') || typeof node.items === 'object') return node;
  const isClosed = node.items === false;
  const length = Array.isArray(node.prefixItems) ? node.prefixItems.length : 0;
  return { ...(isClosed && { maxItems: length }), ...node, items: {} };
}
