import { isDeepStrictEqual } from 'node:util';
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { z } from 'zod';
import { messageOf, SetupError, type Issue } from '../errors.js';
import { hasJsonNumber, isObject } from '../json.js';
import { normalize, publish, type Role } from './json/publish.js';
import { dereference, withoutUnusedDefinitions } from './json/references.js';
import { MAX_VALUES_EXPLAINED, Validator } from './json/validator.js';
import {
  admitsType,
  branchesOf,
  childSchema,
  choicesOf,
  fitsIn,
  hasTagsOf,
  mapChildren,
  propertiesOf,
  someSchema,
  valueAt,
} from './json/walk.js';
import type { Checked, JsonSchema, Schema } from './schema.js';
import { IssueList, mismatch, missing, unknownField } from './messages.js';
import { BIGINT_SCHEMA, INEXACT, isBigint, withBigints, withoutJsonNumbers } from './numbers.js';

/** How zod's built-in messages start. A message that the schema's author wrote is passed on as it is. */
const STOCK_MESSAGE =
  /^(Invalid (input|option|number|string: must match|discriminator|email address$|UUID$|URL$|ISO )|Too (small|big): )/;

export function compileStandard(source: StandardSchemaV1, role: Role, refusesJsonNumbers: boolean): Schema {
  const standard = source['~standard'];
  let isPlain = standard.vendor === 'zod';
  const described = jsonSchemaOf(standard, role, (part) => (isPlain &&= isPlainZod(part)));
  const schema = withoutUnusedDefinitions(normalize(described, role));
  let compiled: StandardSchemaV1 | undefined;
  const validate = (value: unknown) =>
    (isPlain ? (compiled ??= z.compile(source as z.ZodType)) : source)['~standard'].validate(value);
  const gate = new Validator(withoutFormats(schema));
  const hasBigints = someSchema(schema, isBigint);
  return {
    json: publish(schema, role),
    unmerged: schema,
    copiesValue: isPlain,
    check(value) {
      if (refusesJsonNumbers && hasJsonNumber(value)) {
        const read = withoutJsonNumbers(value, schema);
        if (read.issues) return read;
        ({ value } = read);
      }
      // A library reports every issue, which for two million bad items takes zod ten seconds and a gigabyte.
      const issues = role === 'input' && !fitsIn(value, MAX_VALUES_EXPLAINED) && gate.issuesIn(value);
      if (issues) return { issues };

      const finish = (result: StandardSchemaV1.Result<unknown>): Checked =>
        result.issues ? { issues: reword(result.issues, value, schema) } : result;
      const result = validate(hasBigints ? withBigints(value, schema) : value);
      return 'then' in result ? result.then(finish) : finish(result);
    },
  };
}

/** These make a new value, or hold none that could be changed. */
const PLAIN_ZOD_TYPES = new Set([
  ...['string', 'number', 'boolean', 'bigint', 'null', 'enum', 'literal', 'never'],
  ...['object', 'array', 'tuple', 'record', 'union', 'optional', 'nullable', 'default'],
]);

/**
 * Whether a part of a schema runs none of its author's code, passes on no object as it came, and can be read by our own
 * zod. Only a schema of such parts is compiled, since a compiled one runs a refinement twice for input that fails.
 */
function isPlainZod({ _zod: { def, version } }: z.core.$ZodType): boolean {
  const runsCode = def.checks?.some(({ _zod }) => _zod.def.check === 'custom');
  return PLAIN_ZOD_TYPES.has(def.type) && !runsCode && isDeepStrictEqual(version, z.core.version);
}

/** zod has no JSON Schema for a bigint, or for a default that is one, and asks what to publish in their place. */
const ZOD_OPTIONS = {
  unrepresentable({ zodSchema }: { zodSchema: z.core.$ZodType }) {
    const { type } = zodSchema._zod.def;
    if (type === 'bigint') return BIGINT_SCHEMA;
    return type === 'default' || type === 'prefault' ? 'any' : 'throw';
  },
};

/** No two libraries agree on what an email address or a URL is. */
function withoutFormats({ format, ...schema }: JsonSchema): JsonSchema {
  return mapChildren(schema, withoutFormats);
}

function jsonSchemaOf(
  standard: StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>,
  role: Role,
  onZodPart: (part: z.core.$ZodType) => unknown,
): JsonSchema {
  if (!standard.jsonSchema) {
    throw new SetupError(
      `This ${standard.vendor} schema cannot describe itself as JSON Schema. Use a library with Standard JSON Schema, such as zod 4.2 or later (not zod/mini), or give a JSON Schema.`,
    );
  }
  const override = ({ zodSchema }: { zodSchema: z.core.$ZodType }) => onZodPart(zodSchema);
  try {
    // 2020-12 is every protocol's default, and clients with a draft-07 validator refuse a schema that names it.
    const { $schema, ...schema } = standard.jsonSchema[role]({
      target: 'draft-2020-12',
      libraryOptions: standard.vendor === 'zod' ? { ...ZOD_OPTIONS, override } : undefined,
    });
    return schema as JsonSchema;
  } catch (error) {
    throw new SetupError(
      `This ${standard.vendor} schema has no JSON Schema form: ${messageOf(error)}. Use types that JSON has, such as an ISO string for a date.`,
      { cause: error },
    );
  }
}

/** What zod adds to a standard issue. */
interface DetailedIssue extends StandardSchemaV1.Issue {
  readonly code?: string;
  readonly origin?: string;
  readonly keys?: readonly string[];
  /** For a union, the issues of each branch. */
  readonly errors?: readonly (readonly DetailedIssue[])[];
}

/** Replaces a union's issue by those of the closest branch, if any is of the right kind. */
function withUnionResolved(issue: DetailedIssue): readonly DetailedIssue[] {
  const isWrongKind = ({ code, path }: DetailedIssue) =>
    !path?.length && (code === 'invalid_type' || code === 'invalid_value');
  const branches =
    issue.code === 'invalid_union' && STOCK_MESSAGE.test(issue.message) ? (issue.errors ?? []) : [];
  const [closest] = branches.filter((found) => !found.some(isWrongKind)).sort((a, b) => a.length - b.length);
  if (!closest?.length) return [issue];
  return closest.flatMap((inner) =>
    withUnionResolved({ ...inner, path: [...(issue.path ?? []), ...(inner.path ?? [])] }),
  );
}

function reword(found: readonly DetailedIssue[], root: unknown, rootSchema: JsonSchema): Issue[] {
  const issues = new IssueList(root);
  for (const { path = [], message, code, origin, keys: unknownKeys } of found
    .slice(0, 1000)
    .flatMap(withUnionResolved)) {
    if (issues.isFull) break;
    const keys = path.map((step) => (typeof step === 'object' ? step.key : step));
    const schema = schemaAt(rootSchema, root, keys);
    const value = valueAt(root, keys);
    // A bigint's bounds are not published, so only zod's own message can name them.
    const isPublished = schema && !schema.allOf && !(isBigint(schema) && code?.startsWith('too_'));
    if (code === 'unrecognized_keys' && unknownKeys && schema) {
      const known = Object.keys(propertiesOf(formOf(schema, value, rootSchema) ?? schema));
      for (const key of unknownKeys.slice(0, 20)) issues.add([...keys, key], unknownField(key, known));
    } else if (origin === 'int' && STOCK_MESSAGE.test(message)) {
      // It is past 2^53, and happens to print with the same digits.
      issues.add(keys, INEXACT);
    } else if (isPublished && code && code !== 'custom' && STOCK_MESSAGE.test(message)) {
      issues.add(keys, value === undefined ? missing(schema) : mismatch(schema, value));
    } else {
      issues.add(keys, message.slice(0, 500));
    }
  }
  return issues.toArray();
}

/** The schema of the value at `keys`, if it can be told and has a type. */
function schemaAt(
  rootSchema: JsonSchema,
  root: unknown,
  keys: readonly PropertyKey[],
): JsonSchema | undefined {
  let schema = rootSchema;
  for (const [index, key] of keys.entries()) {
    const form = formOf(schema, valueAt(root, keys.slice(0, index)), rootSchema);
    const child = (form && childSchema(form, key)) ?? tagOf(schema, key);
    if (!isObject(child)) return undefined;
    schema = dereference(child, rootSchema);
  }
  return (schema.type ?? schema.anyOf ?? schema.oneOf ?? schema.enum) ? schema : undefined;
}

/** The one branch of a union that a value's type and tags select. */
function formOf(schema: JsonSchema, value: unknown, root: JsonSchema): JsonSchema | undefined {
  const branches = branchesOf(schema).map((branch) => dereference(branch, root));
  if (branches.length === 0) return schema;
  const forms = branches.filter((form) => admitsType(form, value) && hasTagsOf(form, value));
  return forms.length === 1 ? forms[0] : undefined;
}

/** The values that select a branch of a union, if `key` is its tag. */
function tagOf(union: JsonSchema, key: PropertyKey): JsonSchema | undefined {
  const tags = branchesOf(union).map((branch) => valueAt(branch, ['properties', key]));
  const choices = tags.filter(isObject).flatMap(choicesOf);
  return choices.length > 0 ? { enum: choices } : undefined;
}
