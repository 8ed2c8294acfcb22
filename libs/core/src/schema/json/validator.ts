import type { _, Ajv, FuncKeywordDefinition, ValidateFunction } from 'ajv';
import type { FormatsPlugin } from 'ajv-formats';
import { createRequire } from 'node:module';
import { messageOf, SetupError, type Issue } from '../../errors.js';
import { hasJsonNumber, listOf, mapJsonNumbers } from '../../json.js';
import { nearestDouble } from '../../json-number.js';
import type { JsonSchema } from '../schema.js';
import { explain, TESTS } from './explain.js';
import { rememberOriginal, replacements } from './keywords.js';
import { hasReferences } from './references.js';
import { toRegExp } from './structure.js';
import { fitsIn, mapChildren, someSchema } from './walk.js';

const require = createRequire(import.meta.url);

/** Looking for every issue costs memory for each one, so for a larger value only the first is reported. */
export const MAX_VALUES_EXPLAINED = 5000;
/** In a recursive union it also costs time that is exponential in the depth. */
const MAX_RECURSION_EXPLAINED = 8;

/** A rule that JSON Schema cannot state, listed under the `TESTS` keyword. It returns what is wrong, if anything. */
export type Test = (value: unknown, parent: unknown) => string | undefined;

/** Checks values against one JSON Schema. Ajv is loaded, and the schema compiled, on first use. */
export class Validator {
  private untilFirstIssue?: ValidateFunction;
  private forEveryIssue?: ValidateFunction;
  private depthExplained = Infinity;

  constructor(
    private readonly schema: JsonSchema,
    private readonly regExpOf = toRegExp,
  ) {}

  issuesIn(given: unknown): Issue[] | undefined {
    // Ajv would take a `JsonNumber` for an object.
    const value = hasJsonNumber(given) ? mapJsonNumbers(given, nearestDouble, rememberOriginal) : given;
    let validate = (this.untilFirstIssue ??= this.compile(false));
    if (validate(value)) return undefined;
    if (fitsIn(value, MAX_VALUES_EXPLAINED, this.depthExplained)) {
      validate.errors = null;
      validate = this.forEveryIssue ??= this.compile(true);
      validate(value);
    }
    const issues = explain(validate.errors ?? [], value, this.schema);
    // The errors hold the caller's input, which should not outlive the call.
    validate.errors = null;
    return issues;
  }

  private compile(allErrors: boolean): ValidateFunction {
    if (hasReferences(this.schema)) this.depthExplained = MAX_RECURSION_EXPLAINED;
    try {
      return createAjv(this.schema, allErrors, this.regExpOf).compile(withoutAjvExtensions(this.schema));
    } catch (error) {
      throw new SetupError(`The JSON Schema cannot be compiled: ${messageOf(error)}.`, { cause: error });
    }
  }
}

interface AjvModule {
  readonly default: typeof Ajv;
  readonly _: typeof _;
}

/** An Ajv keeps all that it ever compiled, and each `$id`. One for each schema is freed with that schema. */
function createAjv(schema: JsonSchema, allErrors: boolean, regExpOf: typeof toRegExp): Ajv {
  const isDraft7 =
    typeof schema.$schema === 'string'
      ? /draft-0\d/.test(schema.$schema)
      : someSchema(schema, (node) => Array.isArray(node.items));
  const dialect = require(isDraft7 ? 'ajv' : 'ajv/dist/2020.js') as AjvModule;
  const ajv = new dialect.default({
    allErrors,
    verbose: true,
    ownProperties: true,
    strict: false,
    strictNumbers: true,
    logger: false,
    meta: false,
    validateSchema: false,
    // 19.99 is not a multiple of 0.01 in binary floating point.
    multipleOfPrecision: 6,
    code: { regExp: Object.assign((pattern: string) => regExpOf(pattern), { code: 'toRegExp' }) },
  });
  // Its record of evaluated fields throws for `patternProperties` beside an `anyOf` that fails, so it is kept only if needed.
  ajv.opts.unevaluated &&= someSchema(
    schema,
    (node) => 'unevaluatedProperties' in node || 'unevaluatedItems' in node,
  );
  if (someSchema(schema, (node) => 'format' in node)) {
    (require('ajv-formats') as FormatsPlugin)(ajv, { keywords: false });
  }
  for (const definition of replacements(dialect._))
    ajv.removeKeyword(String(definition.keyword)).addKeyword(definition);
  return ajv.removeKeyword('id').addKeyword(RUN_TESTS);
}

/** With `$async` Ajv would answer with a promise, which is truthy; and it refuses `nullable` with no `type`. */
function withoutAjvExtensions(node: JsonSchema): JsonSchema {
  const { $async, nullable, ...schema } = mapChildren(node, withoutAjvExtensions);
  if (nullable === true && schema.type) schema.type = [...new Set([...listOf(schema.type), 'null'])];
  return schema;
}

const RUN_TESTS: FuncKeywordDefinition = {
  keyword: TESTS,
  // After the schema's own keywords, so that a test never sees a value that is too long or of the wrong type.
  post: true,
  compile(tests: Test[]) {
    const run: ReturnType<NonNullable<FuncKeywordDefinition['compile']>> = (value, context) => {
      for (const test of tests) {
        const message = test(value, context?.parentData);
        if (message === undefined) continue;
        run.errors = [{ keyword: TESTS, message, params: {} }];
        return false;
      }
      return true;
    };
    return run;
  },
};
