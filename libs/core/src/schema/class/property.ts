import { isDeepStrictEqual } from 'node:util';
import { SetupError } from '../../errors.js';
import { toJson, type Json } from '../../json.js';
import { TESTS } from '../json/explain.js';
import type { Role } from '../json/publish.js';
import type { Test } from '../json/validator.js';
import { commonType, listOf } from '../json/walk.js';
import type { JsonSchema } from '../schema.js';
import type { Class, Declaration, Rule } from './metadata.js';
import { limitFor, runnerOf, statementOf, type Verdict } from './rules.js';

/** A schema twice: as callers are shown it, and as Ajv runs it. They differ where a keyword is only roughly right. */
export interface Views {
  readonly published: JsonSchema;
  readonly enforced: JsonSchema;
}

export interface Property extends Views {
  readonly declaration: Declaration;
  readonly required: boolean;
  readonly isList: boolean;
  /** What the value, or each item, is made into. */
  readonly becomes: Class | undefined;
  /** The rules that need the finished instance. */
  readonly lateRules: readonly Rule[];
}

const PRIMITIVES: Record<string, string> = { String: 'string', Number: 'number', Boolean: 'boolean' };
const NOT_A_SHAPE =
  /^(String|Number|Boolean|Object|Array|Function|Symbol|BigInt|Map|Set|Promise|Buffer|Uint8Array)$/;
const ANNOTATIONS = ['title', 'description', 'default', 'examples', 'deprecated'];

const nameOf = (type: unknown) => (typeof type === 'function' ? type.name : '');
export const isCondition = (rule: Rule) => rule.type === 'conditionalValidation';
const isOptional = (rule: Rule) => rule.name === 'isOptional';

/** Works out one property's schema. `refer` gives the schema of a nested class. */
export function describeProperty(
  declaration: Declaration,
  role: Role,
  refer: (type: Class) => JsonSchema,
): Property {
  const { rules, field, designType, givenType, initial } = declaration;
  const checks = rules.filter((rule) => rule.type === 'customValidation' || rule.type === 'isDefined');
  const isList =
    nameOf(designType) === 'Array' ||
    Array.isArray(initial[0]) ||
    rules.some((rule) => (rule.each && !isCondition(rule)) || statementOf(rule)?.keywords.type === 'array');
  const declared = checks.some((rule) => rule.name === 'isDate')
    ? Date
    : (givenType ?? (isList ? undefined : designType));
  const isShape = nameOf(declared) !== '' && !NOT_A_SHAPE.test(nameOf(declared));
  const becomes = isShape ? (declared as Class) : undefined;

  const isTransformed = role === 'input' && declaration.transforms.length > 0;
  const isConditional = rules.some((rule) => isCondition(rule) && !isOptional(rule));
  const sample: unknown = isList ? undefined : initial[0];
  const guess =
    PRIMITIVES[nameOf(declared)] ??
    (typeof sample === 'object' ? undefined : PRIMITIVES[nameOf(sample?.constructor)]);
  const item = new Draft(
    becomes && nameOf(becomes) === 'Date'
      ? { type: 'string', format: 'date-time' }
      : becomes && refer(becomes),
    checks.filter((rule) => rule.each === isList),
    guess,
  );
  const whole = isList
    ? new Draft(
        { type: 'array' },
        checks.filter((rule) => !rule.each),
      )
    : item;

  const lateRules: Rule[] = [];
  for (const rule of checks) {
    const isLate = isTransformed || isConditional || rule.validateIf !== undefined;
    if (!(rule.each ? item : whole).add(rule, isLate, becomes !== undefined)) lateRules.push(rule);
  }

  const takesAnything = rules.some((rule) => rule.type === 'whitelistValidation');
  const isStated = ['type', 'enum', 'const', 'anyOf', 'oneOf', 'allOf'].some((keyword) => keyword in field);
  if (!item.isKnown && !takesAnything && !(isList ? 'items' in field || isOpenList(rules) : isStated)) {
    throw unknownType(declaration, isList);
  }

  const mayBeNull = role === 'output' && rules.some(isOptional);
  const view = (name: keyof Views): JsonSchema => {
    // `@Transform` comes before the rules, as in Nest, so they say nothing certain about what arrives.
    const describesResult =
      isTransformed && (isStated || (name === 'enforced' && checks.length > 0 && !becomes));
    const derived = describesResult ? {} : { ...whole[name], ...(isList && { items: item[name] }) };
    const schema = { ...derived, ...defaultOf(initial), ...field };
    return mayBeNull || listOf(field.type).includes('null') ? orNull(schema) : schema;
  };
  const hasDefault = initial[0] !== undefined || field.default !== undefined;
  const required = !hasDefault && !rules.some(isCondition) && !(takesAnything && checks.length === 0);
  return {
    declaration,
    published: view('published'),
    enforced: view('enforced'),
    required,
    isList,
    becomes,
    lateRules,
  };
}

/** The schema of one value, built up rule by rule. */
class Draft implements Views {
  readonly published: JsonSchema;
  readonly enforced: JsonSchema;
  private readonly tests: Test[] = [];

  constructor(base: JsonSchema | undefined, rules: readonly Rule[], guess?: string) {
    const stated = rules.map((rule) => statementOf(rule)?.keywords ?? {});
    const types = stated
      .map((keywords) => keywords.type ?? commonType(listOf(keywords.enum)))
      .filter(Boolean);
    const isMixed = stated.some((keywords) => keywords.enum);
    const type = types.includes('integer') ? 'integer' : (types[0] ?? (isMixed ? undefined : guess));
    this.published = { ...(base ?? (type ? { type } : {})) };
    this.enforced = { ...this.published };
  }

  get isKnown(): boolean {
    return Object.keys(this.published).length > 0;
  }

  /** Returns false if the rule is left to run on the instance. */
  add(rule: Rule, isLate: boolean, isConverted: boolean): boolean {
    const statement = statementOf(rule, this.published.type);
    if (!statement) return false;
    const { type, ...keywords } = statement.keywords;
    const isFree = Object.keys(keywords).every((keyword) => !(keyword in this.published));
    const isOfType =
      !type || type === this.published.type || (type === 'number' && this.published.type === 'integer');
    for (const view of [this.published, this.enforced]) Object.assign(view, { ...limitFor(rule), ...view });
    Object.assign(
      this.published,
      { ...keywords, ...this.published },
      rule.name === 'arrayMaxSize' && keywords,
    );

    const isExact = statement.exact && isOfType && (isFree || rule.name === 'arrayMaxSize');
    if (isLate || (isConverted && !isExact)) return false;
    // class-validator's own `@ArrayUnique` is too slow to run for the sake of its message.
    if (isExact && (!rule.message || rule.name === 'arrayUnique')) Object.assign(this.enforced, keywords);
    else Object.assign(this.enforced, { [TESTS]: (this.tests.push(testOf(rule)), this.tests) });
    return true;
  }
}

function testOf(rule: Rule): Test {
  const run = runnerOf(rule);
  return (value, parent) => {
    try {
      return value === null && rule.name !== 'isDefined' && rule.name !== 'isNotEmpty'
        ? undefined
        : (run(value, parent as object) as Verdict);
    } catch {
      // Some of validator.js throws on odd text, such as `isEmail` on half a surrogate pair.
      return `fails the rule ${rule.name ?? rule.type}`;
    }
  };
}

/** A bare `@IsArray()` takes any items in class-validator too. `@ValidateNested` needs to know their class. */
function isOpenList(rules: readonly Rule[]): boolean {
  return (
    rules.some((rule) => rule.name === 'isArray') && !rules.some((rule) => rule.type === 'nestedValidation')
  );
}

/** An initializer is published unless it is computed afresh for each instance, or is not plain JSON. */
function defaultOf([first, second]: Declaration['initial']): JsonSchema {
  const json = typeof first === 'bigint' || first instanceof Date ? undefined : toJson(first);
  return json !== undefined && isDeepStrictEqual(first, second) ? { default: JSON.parse(json) as Json } : {};
}

function orNull(schema: JsonSchema): JsonSchema {
  if (schema.$ref ?? schema.anyOf) {
    const entries = Object.entries(schema).filter(([keyword]) => keyword !== 'type');
    const pick = (annotations: boolean) =>
      Object.fromEntries(entries.filter(([keyword]) => ANNOTATIONS.includes(keyword) === annotations));
    return { ...pick(true), anyOf: [pick(false), { type: 'null' }] };
  }
  const withNull = (keyword: string, value: Json) =>
    schema[keyword] !== undefined && { [keyword]: [...new Set([...listOf(schema[keyword]), value])] };
  return { ...schema, ...withNull('type', 'null'), ...withNull('enum', null) };
}

function unknownType({ label }: Declaration, isList: boolean): SetupError {
  const fix = isList
    ? 'its items. Add a rule such as @IsString({ each: true }), or @Type(() => Item) for a class'
    : 'it. Add a rule such as @IsString() or @IsObject(), @Type(() => Class) for a class, or @Allow() for any value';
  return new SetupError(`${label}: nothing gives the type of ${fix}.`);
}
