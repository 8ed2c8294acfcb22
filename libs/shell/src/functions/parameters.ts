import { hasReferences, isObject, mapChildren, nestSchema } from '#core';
import type { Json, JsonObject, JsonSchema, ToolInfo } from '#core';
import { asDraft2020 } from '../draft-2020.js';
import { asObject, asString } from './format.js';

/** OpenAI and Anthropic refuse every tool of a request if one has any of these at the root of its input. */
const FORBIDDEN_AT_ROOT = ['anyOf', 'oneOf', 'allOf', 'not', 'enum', 'const'];

/** Takes keywords out of a schema and into its description. The model can still read them, and the server checks them. */
export function moveToDescription(schema: JsonSchema, shouldMove: (keyword: string) => boolean): JsonSchema {
  const entries = Object.entries(schema).filter(([, value]) => value !== undefined);
  const kept = Object.fromEntries(entries.filter(([keyword]) => !shouldMove(keyword)));
  const moved = entries.filter(([keyword]) => shouldMove(keyword));
  if (moved.length === 0) return kept;
  const note = `(Also: ${JSON.stringify(Object.fromEntries(moved))})`;
  return { ...kept, description: `${asString(kept.description)} ${note}`.trim() };
}

/** A tool's input as a plain object at the root, which is all that the vendors agree on. */
export function parametersOf(input: JsonSchema, fieldName?: RegExp): JsonSchema {
  let schema = withItems(asDraft2020(input));
  const aliases = fieldAliases(schema, fieldName);
  if (hasReferences(schema) && (aliases.size > 0 || FORBIDDEN_AT_ROOT.some((keyword) => keyword in schema))) {
    // A reference may point into the root, which is about to change. So references point to a copy of the original.
    const { $defs, definitions, $id, ...root } = nestSchema(schema, '/$defs/input');
    schema = { ...root, $defs: { input: { ...root, $defs, definitions, $id } } };
  }
  const { properties, required } = schema;
  return {
    ...moveToDescription(schema, (keyword) => FORBIDDEN_AT_ROOT.includes(keyword)),
    type: 'object',
    properties: renameKeys(asObject(properties), aliases),
    ...(Array.isArray(required) && { required: required.map((name) => aliases.get(asString(name)) ?? name) }),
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

/**
 * An alias for each field whose name is not allowed. One field such as `$filter` or `page[size]` would make a vendor
 * refuse the whole list of tools.
 */
export function fieldAliases(schema: JsonSchema, allowed: RegExp | undefined): Map<string, string> {
  const names = Object.keys(asObject(schema.properties));
  const taken = new Set(names);
  const aliases = new Map<string, string>();
  for (const name of names.filter((each) => allowed?.test(each) === false)) {
    const stem = name
      .replace(/\W/g, '_')
      .replace(/^(?=\d|$)/, '_')
      .slice(0, 56);
    let alias = stem;
    for (let count = 2; taken.has(alias); count++) alias = `${stem}_${count}`;
    taken.add(alias);
    aliases.set(name, alias);
  }
  return aliases;
}

function renameKeys(object: JsonObject, names: ReadonlyMap<string, string>): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [names.get(name) ?? name, value]));
}

/** Turns the aliases in a model's input back into the tool's own field names. */
export function restoreFieldNames(
  input: Json | undefined,
  tool: ToolInfo | undefined,
  allowed: RegExp | undefined,
) {
  if (!tool || !allowed || !isObject(input)) return input;
  const aliases = [...fieldAliases(tool.inputSchema, allowed)];
  return renameKeys(input, new Map(aliases.map(([name, alias]) => [alias, name])));
}
