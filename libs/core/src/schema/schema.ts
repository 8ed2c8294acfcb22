import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Issue } from '../errors.js';
import type { JsonObject } from '../json.js';

/** A JSON Schema, in draft 2020-12 or draft-07. */
export type JsonSchema = JsonObject;

/** The three ways to describe a value: a class-validator class, a Standard Schema such as zod's, or JSON Schema. */
export type SchemaSource = (new () => object) | StandardSchemaV1 | Readonly<Record<string, unknown>>;

/** The type that a handler receives for a schema. */
export type Parsed<Source> = Source extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<Source>
  : Source extends new () => infer Instance
    ? Instance
    : JsonObject;

export type Checked =
  { readonly value: unknown; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** Marks a field whose default an upstream applies itself. The keyword is not published, and no default is filled in. */
export const UPSTREAM_DEFAULT = 'x-tercet-upstream-default';

export interface Schema {
  /** What is published: self-contained, with no `$ref` unless it is recursive. */
  readonly json: JsonSchema;
  /** For an upstream's tool: the same with its `UPSTREAM_DEFAULT` marks, and with nothing left out for its length. */
  readonly declared?: JsonSchema;
  /** What is published, but with a union at its root still a union. */
  readonly unmerged?: JsonSchema;
  /**
   * Checks a JSON value, which it may alter, and gives what a handler receives. Async only for async rules.
   * @param keepsGroups For an output: a `ClassSerializerInterceptor` has already decided on fields with `@Expose({ groups })`.
   */
  check(value: unknown, keepsGroups?: boolean): Checked | Promise<Checked>;
  /** Whether `check` leaves a value as it is, and gives one that shares no object with it. */
  readonly copiesValue?: boolean;
  /** An input for a `ValidationPipe`, which runs a class's transforms itself: text in each field whose transform parses text. */
  withTexts?(input: JsonObject): JsonObject;
}
