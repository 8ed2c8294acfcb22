import { PLAIN_TO_CLASS, transformerStorage, type Class } from './class/transformer.js';
import type { JsonSchema } from './schema.js';

/** JSON Schema keywords for one property. They are published, and those that constrain are enforced. */
export interface FieldOptions extends Readonly<Record<string, unknown>> {
  readonly description?: string;
  readonly title?: string;
  readonly examples?: readonly unknown[];
  readonly default?: unknown;
  /** Masks it in logs and for operators. docs/reference/personal-data.md has the rules. */
  readonly sensitive?: boolean;
}

/**
 * Mapped types such as `PartialType` make a new class, and copy only the records of class-validator and class-transformer.
 * So the keywords are kept on a transform, whose group nobody asks for. A rule would get the property past a
 * `ValidationPipe`'s whitelist.
 */
const INERT_TRANSFORM = {
  transformFn: ({ value }: { value: unknown }) => value,
  options: { groups: ['tercet.field'] },
};

/**
 * Describes a property of an input or output class, with a sentence or with JSON Schema keywords.
 *
 * @example
 * ```ts
 * class ForecastInput {
 *   @Field('The city.') @IsString() city!: string;
 *   @Field({ description: 'How far ahead.', default: 1 }) @IsInt() days!: number;
 * }
 * ```
 */
export function Field(options: string | FieldOptions = {}): PropertyDecorator {
  const keywords = (typeof options === 'string' ? { description: options } : options) as JsonSchema;
  return ({ constructor: target }, property) => {
    const field = { keywords, owner: target };
    transformerStorage().addTransformMetadata({
      ...INERT_TRANSFORM,
      target,
      propertyName: String(property),
      field,
    });
  };
}

/** What `@Field` recorded on this very prototype, without its ancestors. */
export function ownFields({ constructor }: object): Map<string, JsonSchema> {
  const fields = new Map<string, JsonSchema>();
  for (const [key, records] of transformerStorage()._transformMetadatas.get(constructor) ?? [])
    for (const { field } of records)
      if (field?.owner === constructor) fields.set(key, { ...fields.get(key), ...field.keywords });
  return fields;
}

/** What a mapped type copied from `@Field`. It has no `default`, which would overwrite data in a partial update. */
export function copiedField(type: Class, key: string): JsonSchema {
  const copied: JsonSchema = {};
  for (const { target, field } of transformerStorage().findTransformMetadatas(type, key, PLAIN_TO_CLASS))
    if (field && field.owner !== target) Object.assign(copied, field.keywords);
  delete copied.default;
  return copied;
}
