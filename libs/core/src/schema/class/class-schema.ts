import { isDeepStrictEqual } from 'node:util';
import { copyJson, hasJsonNumber, isObject, type JsonObject } from '../../json.js';
import type { Role } from '../json/publish.js';
import type { Checked, JsonSchema, Schema } from '../schema.js';
import type { Validator } from '../json/validator.js';
import { IssueList, mismatch } from '../messages.js';
import { INEXACT, toBigint, withoutJsonNumbers } from '../numbers.js';
import { construct, type Declaration } from './metadata.js';
import type { Property } from './property.js';
import { isCondition, runnerOf, type Problem } from './rules.js';
import { isOptionalInApi } from './swagger.js';
import type { Class } from './transformer.js';
import { applyTransforms, asText } from './transforms.js';

type Instance = Record<string, unknown>;
type Keys = readonly (string | number)[];

/** Async rules tend to query something, so one call may not start them by the hundred thousand. */
const MAX_RULES_AT_ONCE = 50;

/**
 * Checks a value with Ajv, makes instances from it, and runs the rules that need them. class-transformer's
 * own `plainToInstance` takes quadratic time in an object's keys, and fails on a key named `constructor`.
 */
export class ClassSchema implements Schema {
  readonly copiesValue: boolean;
  private readonly hasInstanceRules: boolean;
  private readonly readsText: boolean;
  private readonly runners;

  constructor(
    readonly json: JsonSchema,
    private readonly validator: Validator,
    private readonly root: Class,
    private readonly classes: ReadonlyMap<Class, readonly Property[]>,
    private readonly role: Role,
  ) {
    const properties = [...classes.values()].flat();
    this.hasInstanceRules = properties.some(
      ({ instanceRules, declaration, becomes }) =>
        instanceRules.length > 0 ||
        declaration.transforms.length > 0 ||
        ['Date', 'BigInt'].includes(becomes?.name ?? ''),
    );
    // A transform is given the plain object too.
    this.copiesValue =
      role === 'input' && properties.every(({ declaration }) => declaration.transforms.length === 0);
    this.readsText = properties.some(({ isReadAsText }) => isReadAsText);
    this.runners = new Map(
      properties.flatMap(({ instanceRules }) => instanceRules.map((rule) => [rule, runnerOf(rule)])),
    );
  }

  check(value: unknown, keepsGroups = false): Checked | Promise<Checked> {
    const isInput = this.role === 'input';
    if (isInput && hasJsonNumber(value)) {
      const read = withoutJsonNumbers(value, this.json);
      if (read.issues) return read;
      ({ value } = read);
    }
    if (!isInput) this.eachObject(this.root, value, keepsGroups ? keepDeclared : keepUngrouped);
    const refused = this.validator.issuesIn(value);
    if (refused) return { issues: refused };
    if (!this.hasInstanceRules)
      return { value: isInput ? this.instantiate(this.root, value as JsonObject) : value };

    const deferred: DeferredRules = { issues: new IssueList(value), found: [] };
    const instance = this.instantiate(this.root, value as JsonObject, deferred, []);
    const finish = (): Checked => {
      const issues = deferred.issues.toArray();
      return issues.length > 0 ? { issues } : { value: isInput ? instance : value };
    };
    const waiting = this.runRules(deferred);
    const first = waiting.next();
    return first.done ? finish() : drain(first.value, waiting).then(finish);
  }

  withTexts(input: JsonObject): JsonObject {
    if (!this.readsText) return input;
    const copy = copyJson(input);
    this.eachObject(this.root, copy, (object, properties) => {
      for (const { declaration, isReadAsText } of properties) {
        const value = object[declaration.name] ?? undefined;
        if (isReadAsText && value !== undefined) object[declaration.name] = asText(value);
      }
    });
    return copy;
  }

  /** Visits each object of a JSON value that stands for a class, before those inside it. The value need not be valid. */
  private eachObject(
    type: Class,
    value: unknown,
    visit: Visit,
    options?: Declaration['discriminator'],
  ): void {
    if (Array.isArray(value)) for (const item of value) this.eachObject(type, item, visit, options);
    if (!isObject(value)) return;
    const union = options?.discriminator;
    const subtype = union?.subTypes.find(({ name }) => name === value[union.property]);
    const properties = this.classes.get(subtype?.value ?? type);
    if (!properties) return;
    visit(value, properties, union?.property);
    for (const { becomes, declaration } of properties)
      if (becomes) this.eachObject(becomes, value[declaration.name], visit, declaration.discriminator);
  }

  private instantiate(type: Class, plain: JsonObject, deferred?: DeferredRules, keys?: Keys): Instance {
    const isInput = this.role === 'input';
    const instance = (isInput ? new type() : construct(type, 'output')) as Instance;
    for (const property of this.classes.get(type) ?? []) {
      const { key, name, field, transforms } = property.declaration;
      const here = keys && [...keys, name];
      const given = plain[name];
      if (given !== undefined && Object.hasOwn(plain, name)) {
        let value: unknown = given;
        if (property.becomes) value = this.convert(property, given, deferred, here);
        else if (this.copiesValue) value = copyJson(given);
        try {
          if (isInput && transforms.length > 0) value = transformed(property, value, plain);
        } catch {
          // A transform such as `value.trim()` meets the value before any rule has.
          deferred?.issues.add(here ?? [], mismatch(property.published, given));
          continue;
        }
        if (isInput) instance[key] = value;
        // An output's property may be a getter.
        else Object.defineProperty(instance, key, { value, enumerable: true, configurable: true });
      } else if (field.default !== undefined) {
        instance[key] = this.convert(property, copyJson(field.default), deferred, here);
      }
      if (here && property.instanceRules.length > 0) deferred?.found.push({ instance, property, keys: here });
    }
    return instance;
  }

  private convert(property: Property, value: unknown, deferred?: DeferredRules, keys?: Keys): unknown {
    const { becomes, declaration } = property;
    if (!becomes || value === null) return value;
    if (Array.isArray(value)) {
      return value.map((item, index) => this.convert(property, item, deferred, keys && [...keys, index]));
    }
    // Reading a function's name is slow, and this runs for every object of an input.
    const builtIn = this.classes.has(becomes) ? undefined : becomes.name;
    if (builtIn === 'Date') {
      const date = new Date(value as string);
      // RFC 3339 has leap seconds, and `Date` does not.
      if (Number.isNaN(date.getTime())) deferred?.issues.add(keys ?? [], 'expected a time that exists');
      return date;
    }
    if (builtIn === 'BigInt') {
      const integer = toBigint(value);
      if (integer === undefined) deferred?.issues.add(keys ?? [], INEXACT);
      return integer;
    }
    if (typeof value !== 'object') return value;
    const plain = value as JsonObject;
    const union = declaration.discriminator?.discriminator;
    if (!union) return this.instantiate(becomes, plain, deferred, keys);
    const subtype = union.subTypes.find(({ name }) => name === plain[union.property]);
    const instance = this.instantiate(subtype?.value ?? becomes, plain, deferred, keys);
    if (declaration.discriminator.keepDiscriminatorProperty) instance[union.property] = subtype?.name;
    return instance;
  }

  /** Yields only when there are async rules to wait for. */
  private *runRules({ found, issues }: DeferredRules): Generator<Promise<unknown>> {
    let pending: Promise<void>[] = [];
    for (const { problem, keys } of this.checkRules(found)) {
      const record = (message: Problem) => {
        if (message !== undefined) issues.add(keys, message);
      };
      if (typeof problem === 'object') pending.push(handled(problem.then(record)));
      else record(problem);
      if (pending.length >= MAX_RULES_AT_ONCE) {
        yield Promise.all(pending);
        pending = [];
      }
      if (issues.isFull) break;
    }
    if (pending.length > 0) yield Promise.all(pending);
  }

  private *checkRules(
    found: DeferredRules['found'],
  ): Generator<{ problem: Problem | Promise<Problem>; keys: Keys }> {
    for (const { instance, property, keys } of found) {
      const value = instance[property.declaration.key];
      const { api } = property.declaration;
      if (api && (value === null ? api.nullable : value === undefined && isOptionalInApi(api))) continue;
      const conditions = property.declaration.rules.filter(isCondition);
      if (!conditions.every(({ constraints }) => (constraints[0] as Condition)(instance, value))) continue;
      for (const rule of property.instanceRules) {
        const run = this.runners.get(rule);
        if (!run || (rule.validateIf && !rule.validateIf(instance, value))) continue;
        if (rule.each && Array.isArray(value)) {
          for (const [index, item] of value.entries())
            yield { problem: run(item, instance), keys: [...keys, index] };
        } else {
          const problem = run(value, instance);
          yield { problem, keys };
          if (typeof problem === 'string') break;
        }
      }
    }
  }
}

type Visit = (object: JsonObject, properties: readonly Property[], tag?: string) => void;

/** An output class lists what is sent. So a plain object or an entity loses its other fields, excluded ones included. */
function keepDeclared(object: JsonObject, properties: readonly Property[], tag?: string): void {
  for (const key of Object.keys(object)) {
    if (key === tag || properties.some(({ declaration }) => declaration.name === key)) continue;
    const name = properties.find(({ declaration }) => declaration.key === key)?.declaration.name;
    if (name !== undefined && !Object.hasOwn(object, name)) object[name] = object[key];
    Reflect.deleteProperty(object, key);
  }
}

function keepUngrouped(object: JsonObject, properties: readonly Property[], tag?: string): void {
  keepDeclared(
    object,
    properties.filter(({ declaration }) => !declaration.isGrouped),
    tag,
  );
}

function transformed(
  { declaration, isReadAsText }: Property,
  converted: unknown,
  plain: JsonObject,
): unknown {
  const sent = plain[declaration.name];
  if (!isReadAsText || sent === null) return applyTransforms(declaration, converted, plain);
  const text = asText(sent);
  const result = applyTransforms(declaration, text, { ...plain, [declaration.name]: text });
  // If it only parsed the text, the converted value is the same, but has its nested classes.
  return isDeepStrictEqual(result, sent) ? converted : result;
}

type Condition = (instance: object, value: unknown) => boolean;

interface DeferredRules {
  readonly issues: IssueList;
  readonly found: { instance: Instance; property: Property; keys: Keys }[];
}

/** If a later rule throws, nothing waits for this one, and its failure must not end the process. */
function handled(promise: Promise<void>): Promise<void> {
  promise.catch(() => undefined);
  return promise;
}

async function drain(first: Promise<unknown>, rest: Iterable<Promise<unknown>>): Promise<void> {
  await first;
  for (const next of rest) await next;
}
