import { ForeignSchema, mapChildren, orNull, UPSTREAM_DEFAULT, withItems, withType } from '#core';
import type { JsonSchema } from '#core';

/*
 * A description writes a schema once, but each tool's input must hold all that it refers to. Where everything refers to
 * everything else, as in Kubernetes' or Microsoft Graph's, that would be a hundred times the description. So the inputs
 * share a budget, and those that exceed their share leave out what is nested deepest.
 */

/** Up to this length, an input has copies in place of references, since some clients cannot follow those. */
const MAX_INLINED_LENGTH = 40_000;
const MAX_INLINED_DEPTH = 64;
/** Of a shortened input, the part that its structure may take. Descriptions get the rest. */
const STRUCTURE_SHARE = 0.75;
/** A tool's own fields, and those of its body, are named whatever the budget. */
const MIN_DEPTH = 2;

/** What a definition adds to an input besides its schema: its name under `$defs`. */
const DEFINITION_OVERHEAD = 40;
const REFERENCE = /"\$ref":"(#\/\$defs\/\w*)"/g;

interface Size {
  /** The length of its JSON. */
  readonly length: number;
  readonly references: readonly string[];
}

/** Makes self-contained inputs of converted schemas. */
export class InputBuilder {
  private readonly sizes = new Map<JsonSchema, Size>();
  private readonly inlinedLengths = new Map<JsonSchema, number>();
  private readonly inlined = new Map<JsonSchema, JsonSchema>();
  private readonly outlines = new Map<JsonSchema, { outline: JsonSchema; length: number }>();

  constructor(private readonly definition: (reference: string) => JsonSchema) {}

  /** The length that each input may have, so that all of them come to `budget`. What a short one leaves goes to the others. */
  shareOf(schemas: readonly JsonSchema[], budget: number): number {
    const share = budget / schemas.length;
    const longer = schemas.filter((schema) => {
      const length = this.wantedLength(schema, share);
      if (length <= share) budget -= length;
      return length > share;
    });
    return longer.length === 0 || longer.length === schemas.length ? share : this.shareOf(longer, budget);
  }

  build(schema: JsonSchema, maxLength: number, uncheckedField?: string): ForeignSchema {
    const isShort = this.inlinedLength(schema) <= Math.min(maxLength, MAX_INLINED_LENGTH);
    const published = isShort
      ? this.withCopies(schema)
      : this.withDefinitions(schema, maxLength, withoutMark);
    return new ForeignSchema(
      published,
      () => this.withDefinitions(schema, Infinity, (node) => node),
      uncheckedField,
    );
  }

  /** Its length with nothing left out. It stops counting past `limit`. */
  private wantedLength(schema: JsonSchema, limit: number): number {
    if (this.inlinedLength(schema) <= MAX_INLINED_LENGTH) return this.inlinedLength(schema);
    const parts = new Set([schema]);
    let total = 0;
    for (const part of parts) {
      const { length, references } = this.sizeOf(part);
      if ((total += length) > limit) break;
      for (const reference of references) parts.add(this.definition(reference));
    }
    return total;
  }

  /** Infinite for a schema that contains itself, and for any other that is too long to be inlined. */
  private inlinedLength(schema: JsonSchema, depth = 0): number {
    let total = this.inlinedLengths.get(schema);
    if (total !== undefined) return total;
    this.inlinedLengths.set(schema, Infinity);
    const { length, references } = this.sizeOf(schema);
    total = depth > MAX_INLINED_DEPTH ? Infinity : length;
    for (const reference of references)
      if (total <= MAX_INLINED_LENGTH) total += this.inlinedLength(this.definition(reference), depth + 1);
    this.inlinedLengths.set(schema, total > MAX_INLINED_LENGTH ? Infinity : total);
    return this.inlinedLength(schema);
  }

  private sizeOf(schema: JsonSchema): Size {
    return memoized(this.sizes, schema, () => {
      const json = JSON.stringify(schema);
      const references = Array.from(json.matchAll(REFERENCE), ([, reference = '']) => reference);
      return { length: json.length, references };
    });
  }

  private withCopies(schema: JsonSchema): JsonSchema {
    return memoized(this.inlined, schema, () => {
      const { $ref, ...node } = mapChildren(schema, (child) => this.withCopies(child));
      const copy = typeof $ref === 'string' ? { ...this.withCopies(this.definition($ref)), ...node } : node;
      return finished(withoutMark(copy));
    });
  }

  /** What is referred to more than once goes under `$defs`. */
  private withDefinitions(
    schema: JsonSchema,
    maxLength: number,
    clean: (node: JsonSchema) => JsonSchema,
  ): JsonSchema {
    const { root, definitions } = this.shortened(schema, maxLength);
    const finish = (given: JsonSchema): JsonSchema => {
      const { $ref, ...node } = mapChildren(given, finish);
      const target = typeof $ref === 'string' ? definitions.get($ref) : undefined;
      if (target?.uses === 1) return finished(clean({ ...finish(target.copy), ...node }));
      return finished(clean(target ? { ...node, $ref } : node));
    };
    const shared = [...definitions].filter(([, { uses }]) => uses > 1);
    const $defs = shared.map(
      ([reference, { copy }]) => [reference.slice('#/$defs/'.length), finish(copy)] as const,
    );
    return { ...finish(root), ...($defs.length > 0 && { $defs: Object.fromEntries($defs) }) };
  }

  /** A copy made level by level, for as long as it fits. A part that does not fit has only its type, and takes any such value. */
  private shortened(schema: JsonSchema, maxLength: number) {
    const definitions = new Map<string, { readonly copy: JsonSchema; uses: number }>();
    const levels: [source: JsonSchema, copy: JsonSchema][][] = [];
    const described: [source: JsonSchema, copy: JsonSchema][] = [];
    const enqueue = (source: JsonSchema, depth: number) => {
      const copy = this.typeOnly(source);
      (levels[depth] ??= []).push([source, copy]);
      return copy;
    };
    const fitsWhole = maxLength === Infinity || this.wantedLength(schema, maxLength) <= maxLength;
    const root = enqueue(schema, 0);
    let length = 0;
    for (const [depth, level] of levels.entries())
      for (const [source, copy] of level) {
        if (source.description) described.push([source, copy]);
        const { outline, length: added } = this.outlineOf(source);
        if (!fitsWhole && depth >= MIN_DEPTH && length + added > maxLength * STRUCTURE_SHARE) continue;
        length += added;
        const levelOf = (step: string) => (step.startsWith('/properties/') ? depth + 1 : depth);
        Object.assign(
          copy,
          mapChildren(outline, (child, step) => enqueue(child, levelOf(step))),
        );
        // These two must be whole, or they would refuse more.
        for (const keyword of ['not', 'if']) if (keyword in source) copy[keyword] = source[keyword];
        if (typeof source.$ref !== 'string') continue;
        const target = definitions.get(source.$ref) ?? {
          copy: enqueue(this.definition(source.$ref), depth),
          uses: 0,
        };
        definitions.set(source.$ref, target);
        target.uses++;
        delete copy.type;
      }
    for (const [{ description }, copy] of described) {
      const added = JSON.stringify({ description }).length;
      if (!fitsWhole && length + added > maxLength) continue;
      length += added;
      copy.description = description;
    }
    return { root, definitions };
  }

  /** A node without its description, and what it adds to an input when its children have only their types. */
  private outlineOf(source: JsonSchema) {
    return memoized(this.outlines, source, () => {
      const { description, ...outline } = source;
      const { length } = JSON.stringify(mapChildren(outline, (child) => this.typeOnly(child)));
      return {
        outline,
        length:
          length - JSON.stringify(this.typeOnly(source)).length + (source.$ref ? DEFINITION_OVERHEAD : 0),
      };
    });
  }

  private typeOnly(source: JsonSchema): JsonSchema {
    const { type, nullable } = typeof source.$ref === 'string' ? this.definition(source.$ref) : source;
    return type === undefined ? {} : { type, ...((nullable ?? source.nullable) && { nullable: true }) };
  }
}

function withoutMark({ [UPSTREAM_DEFAULT]: mark, ...node }: JsonSchema): JsonSchema {
  return node;
}

function finished({ nullable, ...node }: JsonSchema): JsonSchema {
  return withItems(withType(nullable ? orNull(node) : node));
}

function memoized<Value>(known: Map<JsonSchema, Value>, schema: JsonSchema, compute: () => Value): Value {
  const value = known.get(schema) ?? compute();
  known.set(schema, value);
  return value;
}
