import { compileSchema, didYouMean, isObject, messageOf, quote } from '#core';
import type { Issue, Json, JsonObject, JsonSchema } from '#core';
import type { Capability } from '../agent.js';

const TYPES = ['string', 'number', 'integer', 'boolean', 'object', 'array', 'null'];

/** Capabilities in the order of their actions, with JSON Schema in place of any shorthand. */
export function readCapabilities(given: readonly Capability[], path: string) {
  const issues: Issue[] = [];
  const seen = new Set<string>();
  const capabilities = given.map((capability, index): Capability => {
    const { action, input, output } = capability;
    const at = `${path}[${index}]`;
    if (seen.has(action))
      issues.push({ path: `${at}.action`, message: `${quote(action)} is declared twice` });
    seen.add(action);
    return {
      ...capability,
      input: readSchema(input as JsonObject, 'input', `${at}.input`, issues),
      output: output && readSchema(output as JsonObject, 'output', `${at}.output`, issues),
    };
  });
  return { capabilities: capabilities.sort((a, b) => (a.action < b.action ? -1 : 1)), issues };
}

/** Whether this is JSON Schema, or the shorthand `{ "query": "string" }`. An input is always an object. */
function isJsonSchema(declared: JsonObject, role: 'input' | 'output'): boolean {
  const { type, properties, anyOf, oneOf, allOf, $schema, $ref } = declared;
  if (type === 'object' || (type !== undefined && role === 'output')) return true;
  return isObject(properties) || [anyOf, oneOf, allOf].some(Array.isArray) || ($schema ?? $ref) !== undefined;
}

/** The shorthand gives types. It cannot say that a field is required, so none is. */
function expand(shorthand: Json | undefined, path: string, issues: Issue[]): JsonSchema {
  if (typeof shorthand === 'string' && TYPES.includes(shorthand)) return { type: shorthand };
  if (Array.isArray(shorthand) && shorthand.length === 1) {
    return { type: 'array', items: expand(shorthand[0], `${path}[0]`, issues) };
  }
  if (isObject(shorthand)) {
    if (isJsonSchema(shorthand, 'output')) return shorthand;
    return expandFields(shorthand, path, issues);
  }
  const hint = typeof shorthand === 'string' ? didYouMean(shorthand, TYPES) : '';
  issues.push({ path, message: `expected one of the types ${TYPES.join(', ')}${hint && `.${hint}`}` });
  return {};
}

function expandFields(shorthand: JsonObject, path: string, issues: Issue[]): JsonSchema {
  const fields = Object.entries(shorthand).filter(([name]) => !name.startsWith('@'));
  const properties = fields.map(([name, type]) => [name, expand(type, `${path}.${name}`, issues)] as const);
  return { type: 'object', properties: Object.fromEntries(properties) };
}

/** A declared schema as JSON Schema. What is wrong with it is added to `issues`. */
function readSchema(
  declared: JsonObject,
  role: 'input' | 'output',
  path: string,
  issues: Issue[],
): JsonSchema {
  const schema = isJsonSchema(declared, role) ? declared : expandFields(declared, path, issues);
  try {
    const { type } = compileSchema(schema, role).json;
    if (role === 'input' && type !== 'object')
      issues.push({ path, message: 'expected the schema of an object' });
  } catch (error) {
    issues.push({ path, message: messageOf(error).replace(/\.$/, '') });
  }
  return schema;
}
