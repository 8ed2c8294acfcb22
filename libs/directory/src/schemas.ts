import { createContext, Script } from 'node:vm';
import { LRUCache } from 'lru-cache';
import { compileSchema, didYouMean, isObject, messageOf, quote, TercetError } from '#core';
import type { Checked, Issue, Json, JsonObject, JsonSchema, Schema } from '#core';
import { RemoteFault } from '#remote';

/* Schemas that registrants wrote. They run on our thread, so none may hold it for long. */

const TYPES = ['string', 'number', 'integer', 'boolean', 'object', 'array', 'null'];
const TIME_LIMIT_MS = 1000;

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

/** A declared schema as JSON Schema. What is wrong with it is added to `issues`. Call it inside `promptly`. */
export function readSchema(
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

const compiled = new LRUCache<string, Schema>({
  max: 1000,
  maxSize: 4 * 2 ** 20,
  sizeCalculation: (_schema, text) => text.length,
});

/**
 * What is wrong with an input for an agent's schema.
 * @throws RemoteFault if the schema cannot be used, which is the agent's fault, or TercetError if it is too slow.
 */
export function issuesIn(input: JsonObject, schema: JsonSchema): readonly Issue[] | undefined {
  const text = JSON.stringify(schema);
  let checked: Checked | undefined;
  try {
    if (compiled.size === 0) loadValidator();
    checked = promptly(() => {
      const validator = compiled.get(text) ?? compileSchema(schema, 'input');
      compiled.set(text, validator);
      // A check fills in defaults, and the agent is to get the input as it was given.
      return validator.check(structuredClone(input)) as Checked;
    });
  } catch (error) {
    throw new RemoteFault(
      `The agent's input schema cannot be used: ${quote(messageOf(error))}.`,
      false,
      error,
    );
  }
  if (!checked)
    throw new TercetError('invalid_input', "Checking the input against the agent's schema took too long.");
  return checked.issues;
}

/** Ahead of any time limit: a module that is cut off while it loads would stay broken for the whole process. */
function loadValidator(): void {
  for (const $schema of [undefined, 'http://json-schema.org/draft-07/schema#']) {
    void compileSchema({ $schema, format: 'uri' }, 'output').check('');
  }
}

const context = createContext();
const run = new Script('work()');

/** The result of `work`, or nothing if it had to be cut off, as a pattern that backtracks without end must be. */
export function promptly<T>(work: () => T): T | undefined {
  try {
    return run.runInContext(Object.assign(context, { work }), { timeout: TIME_LIMIT_MS }) as T;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT') return undefined;
    throw error;
  } finally {
    context.work = undefined;
  }
}
