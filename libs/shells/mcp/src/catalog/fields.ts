import { isObject, propertiesOf, type Json, type JsonObject, type JsonSchema } from 'tercet/shell';

/** The name and the schema of each field of an object. */
export function fieldsOf(schema: JsonSchema): [string, JsonSchema][] {
  return Object.entries(propertiesOf(schema)).map(([name, field]) => [name, isObject(field) ? field : {}]);
}

/** Reads some fields' text as JSON. What is not JSON stays text, for validation to refuse by name. */
export function parseFields(
  given: JsonObject,
  schema: JsonSchema,
  isJson: (field: JsonSchema) => boolean,
): JsonObject {
  const parsed = fieldsOf(schema).flatMap(([name, field]) => {
    const text = given[name];
    try {
      return typeof text === 'string' && isJson(field) ? [[name, JSON.parse(text) as Json] as const] : [];
    } catch {
      return [];
    }
  });
  return { ...given, ...Object.fromEntries(parsed) };
}

/** Forms and arguments cannot say `null`, so a nullable field counts as what it otherwise is. */
export function withoutNull(field: JsonSchema): JsonSchema {
  const { anyOf, type, default: preset, ...rest } = field;
  const given = { ...rest, default: preset ?? undefined };
  const types = [type].flat().filter((name) => name !== 'null');
  if (!Array.isArray(anyOf)) return { ...given, type: types.length === 1 ? types[0] : type };
  const [only, ...others] = anyOf.filter((option) => !isObject(option) || option.type !== 'null');
  return isObject(only) && others.length === 0 ? { ...only, ...given } : field;
}
