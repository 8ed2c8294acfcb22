import { isDeepStrictEqual } from 'node:util';
import { isObject, listOf, withDoubles } from '../../json.js';
import { SetupError } from '../../errors.js';
import { withLongIntegers } from '../numbers.js';
import type { JsonSchema, Schema } from '../schema.js';
import { readKeywords } from './foreign-keywords.js';
import { reconcileParts } from './foreign-parts.js';
import { normalize, orNull, publish, withItems, type Role } from './publish.js';
import { dereference } from './references.js';
import { toRegExp } from './structure.js';
import { Targets } from './targets.js';
import { Validator } from './validator.js';
import { eachSchema, keysOf, mapChildren, propertiesOf } from './walk.js';

/* Schemas that another server wrote. It is the judge of its own input, so we refuse only what it certainly would. */

/** A schema of an upstream's tool. No default is filled in, and any number passes as it was written. */
export class ForeignSchema {
  readonly [key: string]: unknown;

  /**
   * @param schema Valid and self-contained, as `readForeignSchema` gives it.
   * @param whole Gives it for conditions, if `schema` is shortened or lacks its `UPSTREAM_DEFAULT` marks.
   * @param uncheckedField A field that only the upstream can judge.
   */
  constructor(
    readonly schema: JsonSchema,
    readonly whole?: () => JsonSchema,
    readonly uncheckedField?: string,
  ) {}
}

/** References stay if copies of their targets would make a schema more than this many times as long. */
const MAX_GROWTH = 3;

/** Any schema as one that is valid and self-contained. It never throws: a flaw costs only the part that has it. */
export function readForeignSchema(source: JsonSchema, role: Role): JsonSchema {
  const valid = withValidKeywords(withDoubles(source));
  const reconciled = (node: JsonSchema): JsonSchema =>
    withItems(reconcileParts(mapChildren(node, reconciled), (part) => dereference(part, valid)));
  const read = (schema: JsonSchema) => {
    const normal = normalize(schema, role, JSON.stringify(schema).length * MAX_GROWTH);
    return role === 'input' ? { ...normal, type: 'object' } : normal;
  };
  try {
    return read(role === 'input' ? reconciled(valid) : valid);
  } catch {
    // Its references lead in a circle, or into a part that has moved.
    return read(withoutReferences(valid));
  }
}

function withValidKeywords(root: JsonSchema): JsonSchema {
  const readReference = referenceReader(root);
  const visit = (given: JsonSchema): JsonSchema => {
    const { $ref, ...node } = mapChildren(readKeywords(given), visit);
    const reference = typeof $ref === 'string' && readReference($ref);
    // Under these, leaving a keyword out would refuse more, not less.
    for (const keyword of ['not', 'if'])
      if (!isDeepStrictEqual(node[keyword], given[keyword])) Reflect.deleteProperty(node, keyword);
    return reference ? { ...node, $ref: reference } : node;
  };
  return visit(root);
}

/** Generators that nest one schema in another leave its references pointing at the old root. The name still tells. */
function referenceReader(root: JsonSchema): (reference: string) => string | undefined {
  const targets = new Targets(root);
  const byName = new Map<string | undefined, string>();
  eachSchema(root, (_node, pointer) => {
    if (/\/(?:\$defs|definitions)\/[^/]+$/.test(pointer))
      byName.set(keysOf(pointer).at(-1), `#${encodeURI(pointer)}`);
  });
  return (reference) => {
    try {
      targets.resolve(reference);
      return reference;
    } catch {
      return byName.get(reference.split('/').at(-1));
    }
  };
}

function withoutReferences({ $ref, ...node }: JsonSchema): JsonSchema {
  return mapChildren(node, withoutReferences);
}

export function compileForeignSchema({ schema, whole, uncheckedField }: ForeignSchema, role: Role): Schema {
  let declared: JsonSchema | undefined;
  let validator: Validator | undefined;
  const createValidator = () => {
    // A result is checked to learn whether a client would take it, and so to the letter.
    if (role === 'output') return new Validator(schema);
    const properties = { ...propertiesOf(schema), ...(uncheckedField && { [uncheckedField]: {} }) };
    return new Validator(certainRules({ ...schema, properties }), toLenientRegExp);
  };
  const issuesIn = (value: unknown) => {
    try {
      return (validator ??= createValidator()).issuesIn(value);
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      // Ajv cannot compile it, so the upstream alone checks.
      validator = new Validator({ type: schema.type });
      return validator.issuesIn(value);
    }
  };
  return {
    json: publish(schema, role),
    get declared() {
      return (declared ??= whole?.());
    },
    unmerged: schema,
    check(given) {
      const first = issuesIn(given);
      if (role === 'output' || !(first ?? uncheckedField))
        return first ? { issues: first } : { value: given };
      const value = withLongIntegers(given, schema);
      const issues = issuesIn(value);
      return issues ? { issues } : { value };
    },
  };
}

/** Without the rules that servers apply less strictly than JSON Schema says. They are published all the same. */
function certainRules(given: JsonSchema): JsonSchema {
  // Servers differ on every format: many take a time with no offset, or a relative URI.
  const { format, oneOf, ...node } = mapChildren(given, (child, step) =>
    step === '/not' || step === '/if' ? child : certainRules(child),
  );
  // Real schemas have `oneOf` for forms that overlap, and their servers take what fits several.
  if (oneOf) node.anyOf ??= oneOf;
  const hasDefault = (field: unknown) => isObject(field) && field.default !== undefined;
  if (node.required)
    node.required = listOf(node.required).filter((name) => !hasDefault(propertiesOf(given)[name as string]));
  return node.nullable === true ? orNull(node) : node;
}

/** In Python, .NET and Rust, `\w`, `\d` and `\b` cover all of Unicode, so text beyond ASCII cannot be judged by them. */
function toLenientRegExp(pattern: string): RegExp {
  return toRegExp(/\\[wdb]/i.test(pattern) ? `${pattern}|[^\\0-\\x7f]` : pattern);
}
