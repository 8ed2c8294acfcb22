import { isDeepStrictEqual } from 'node:util';
import { isObject, listOf, type Json } from '../../json.js';
import type { JsonSchema } from '../schema.js';
import { dereference, inlineReferences } from './references.js';
import { checkStructure } from './structure.js';
import { branchesOf, choicesOf, commonType, mapChildren, propertiesOf, someSchema } from './walk.js';

export type Role = 'input' | 'output';

/**
 * The same schema in the form that most clients can use: no needless `$ref`, and a `type` wherever one is known.
 * @param maxLength References stay if their copies would make the JSON longer than this.
 */
export function normalize(source: JsonSchema, role: Role, maxLength?: number): JsonSchema {
  checkStructure(source);
  const schema = withTypes(inlineReferences(source, maxLength));
  // The MCP SDK 1.x throws away a whole list of tools if one has `true` or `false` as the schema of a field.
  const fields = propertiesOf(schema);
  for (const [name, field] of Object.entries(fields))
    if (typeof field === 'boolean') fields[name] = field ? {} : { not: {} };
  if (schema.type !== undefined) return schema;
  const isObjectRoot = impliesObject(schema, schema) || (role === 'input' && branchesOf(schema).length === 0);
  return isObjectRoot ? { type: 'object', ...schema } : schema;
}

/**
 * Some model providers refuse a whole tool list over one input with `anyOf`, `oneOf` or `allOf` at its root.
 * So a root that is only a combination is published as one object with every field, and the server holds the rule.
 */
export function publish(schema: JsonSchema, role: Role): JsonSchema {
  if (role === 'output' || schema.type !== 'object' || schema.properties) return schema;
  const { anyOf, oneOf, allOf, ...rest } = schema;
  const pointsInside = ({ $ref }: JsonSchema) => typeof $ref === 'string' && /^#\/(any|one|all)Of/.test($ref);
  if (!(anyOf ?? oneOf ?? allOf) || someSchema(schema, pointsInside)) return schema;

  const forms = branchesOf(schema).map((branch) => fieldsOf(branch, schema));
  const { properties, required } = fieldsOf(schema, schema);
  const choice =
    forms.length > 1 ? [`Give the fields of one of these: ${forms.map(describeForm).join(' or ')}.`] : [];
  const description = [
    ...listOf(rest.description).filter((text) => typeof text === 'string'),
    ...choice,
  ].join(' ');
  return {
    ...rest,
    ...(description && { description }),
    properties,
    ...(required.length > 0 && { required }),
  };
}

function withTypes(node: JsonSchema): JsonSchema {
  return withType(mapChildren(node, withTypes));
}

/** The schema with the `type` that all its values or branches share, if it names none. */
export function withType(schema: JsonSchema): JsonSchema {
  if (schema.type !== undefined) return schema;
  const types = branchesOf(schema).map(({ type }) => type);
  const shared = types.length === listOf(schema.anyOf ?? schema.oneOf).length && new Set(types).size === 1;
  const type = commonType(choicesOf(schema)) ?? (shared ? types[0] : undefined);
  return type ? { type, ...schema } : schema;
}

/** Some clients and model providers refuse a whole tool list over one array that has no `items`. */
export function withItems(schema: JsonSchema): JsonSchema {
  return schema.items === undefined && listOf(schema.type).includes('array')
    ? { ...schema, items: {} }
    : schema;
}

function impliesObject(schema: JsonSchema, root: JsonSchema): boolean {
  if (schema.type !== undefined) return schema.type === 'object';
  if (schema.properties ?? schema.required ?? schema.additionalProperties) return true;
  const implies = (part: JsonSchema) =>
    impliesObject(part, root) || dereference(part, root).properties !== undefined;
  const branches = branchesOf(schema);
  return (
    listOf(schema.allOf).filter(isObject).some(implies) || (branches.length > 0 && branches.every(implies))
  );
}

interface Fields {
  readonly properties: JsonSchema;
  readonly required: Json[];
}

function fieldsOf(node: JsonSchema, root: JsonSchema, outer: readonly JsonSchema[] = []): Fields {
  const schema = dereference(node, root);
  if (outer.includes(schema)) return { properties: {}, required: [] };
  const read = (part: JsonSchema) => fieldsOf(part, root, [...outer, schema]);
  const own = { properties: propertiesOf(schema), required: listOf(schema.required) };
  const always = [own, ...listOf(schema.allOf).filter(isObject).map(read)];
  const forms = branchesOf(schema).map(read);

  const variants = new Map<string, JsonSchema[]>();
  for (const [name, property] of [...always, ...forms].flatMap((part) => Object.entries(part.properties))) {
    const known = variants.get(name) ?? [];
    if (isObject(property) && !known.some((other) => isDeepStrictEqual(other, property))) {
      variants.set(name, [...known, property]);
    }
  }
  const inEveryForm = forms[0]?.required.filter((name) =>
    forms.every((form) => form.required.includes(name)),
  );
  return {
    properties: Object.fromEntries([...variants].map(([name, schemas]) => [name, either(schemas)])),
    required: [...new Set([...always.flatMap((part) => part.required), ...(inEveryForm ?? [])])],
  };
}

function either(schemas: JsonSchema[]): JsonSchema {
  if (schemas.length === 1) return { ...schemas[0] };
  const choices = schemas.map(choicesOf);
  return withTypes(
    choices.every((some) => some.length > 0) ? { enum: [...new Set(choices.flat())] } : { anyOf: schemas },
  );
}

/** One form of a union as a model reads it: `{ kind: "card", number, holder? }`. */
function describeForm({ properties, required }: Fields): string {
  const names = new Set([...Object.keys(properties), ...required.filter((name) => typeof name === 'string')]);
  const fields = [...names].map((name) => {
    const property = properties[name];
    const choices = isObject(property) ? choicesOf(property) : [];
    return `${name}${required.includes(name) ? '' : '?'}${choices.length === 1 ? `: ${JSON.stringify(choices[0])}` : ''}`;
  });
  return `{ ${fields.join(', ')} }`;
}

const ANNOTATIONS = ['title', 'description', 'default', 'examples', 'deprecated'];

/** The same schema, which also takes `null`. */
export function orNull(schema: JsonSchema): JsonSchema {
  const isUnion = (schema.$ref ?? schema.anyOf) !== undefined;
  const isTyped = (part: Json) => isObject(part) && (part.type ?? part.$ref) !== undefined;
  if (isUnion || schema.oneOf || listOf(schema.allOf).some(isTyped)) {
    const entries = Object.entries(schema).filter(([keyword]) => keyword !== 'type' || !isUnion);
    const pick = (annotations: boolean) =>
      Object.fromEntries(entries.filter(([keyword]) => ANNOTATIONS.includes(keyword) === annotations));
    return { ...pick(true), anyOf: [pick(false), { type: 'null' }] };
  }
  const withNull = (keyword: string, value: Json) =>
    schema[keyword] !== undefined && { [keyword]: [...new Set([...listOf(schema[keyword]), value])] };
  return { ...schema, ...withNull('type', 'null'), ...withNull('enum', null) };
}
