import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { z } from 'zod';
import { admitsType, childSchema, formsOf, isObject, type JsonObject, type JsonSchema } from '#core';
import { settingsSchema } from './settings.js';
import type { Path, Source } from './source.js';

/*
 * A variable always holds text, and YAML takes `1.10` for a number even if it is a version. So a setting's type comes
 * from its schema, never from what its value looks like.
 */

const DECIMAL = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
const boolean = z.stringbool();

/** A start coerces the settings twice, and describing their schema is most of that work. */
const described = new WeakMap<StandardSchemaV1, JsonSchema>();

const SECTIONS = new Map<string, StandardSchemaV1>(Object.entries(settingsSchema.shape));

/** Coerces Tercet's own settings section by section, so that only those in use are described. */
export function coerceSettings(settings: JsonObject, source: Source): JsonObject {
  const sections = Object.entries(settings).map(([name, given]) => {
    const schema = SECTIONS.get(name);
    return [name, schema ? coerceSection(name, given, schema, source) : given] as const;
  });
  return Object.fromEntries(sections) as JsonObject;
}

/**
 * A section with each value in the type that the schema takes there. One that cannot be converted is left for the
 * schema to refuse.
 */
export function coerceSection(
  name: string,
  section: unknown,
  schema: StandardSchemaV1,
  source: Source,
): unknown {
  const root = described.get(schema) ?? jsonSchemaOf(schema, 'draft-2020-12');
  described.set(schema, root);
  const visit = (given: unknown, schemas: readonly unknown[], path: Path): unknown => {
    const takes = (value: unknown) =>
      formsOf(value, schemas, root).some((form) => form.type !== undefined && admitsType(form, value));

    if (typeof given === 'number') {
      const text = source.writtenAt?.(path) ?? String(given);
      return takes(text) && !(takes(given) && text === String(given)) ? text : given;
    }
    const value =
      typeof given === 'string' && !takes(given) ? (readingsOf(given).find(takes) ?? given) : given;
    if (typeof value !== 'object' || !takes(value)) return value;

    const forms = formsOf(value, schemas, root);
    const visitChild = (child: unknown, key: string | number) =>
      visit(
        child,
        forms.map((form) => childSchema(form, key)),
        [...path, key],
      );
    if (Array.isArray(value)) return value.map(visitChild);
    if (!isObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, visitChild(child, key)]));
  };
  return visit(section, [root], [name]);
}

/** What else a text can mean: a number, a boolean, or a list or an object in JSON. */
function readingsOf(padded: string): unknown[] {
  const text = padded.trim();
  try {
    if (/^[[{]/.test(text)) return [JSON.parse(text)];
  } catch {
    return [];
  }
  return [DECIMAL.test(text) ? Number(text) : undefined, boolean.safeParse(text).data];
}

/** A validator that cannot describe itself gets a schema that takes anything. */
export function jsonSchemaOf(schema: StandardSchemaV1, target: StandardJSONSchemaV1.Target): JsonSchema {
  const { jsonSchema } = schema['~standard'] as Partial<StandardJSONSchemaV1.Props>;
  try {
    return (jsonSchema?.input({ target, libraryOptions: { unrepresentable: 'any' } }) ?? {}) as JsonSchema;
  } catch {
    return {};
  }
}
