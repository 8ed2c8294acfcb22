import { isObject, mapChildren, propertiesOf, type JsonSchema } from 'tercet/shell';

/**
 * A client throws away a result that breaks the output schema as its own validator reads it. Validators differ on what
 * a URL is, on a pattern's flags and on whether 19.99 is a multiple of 0.01, so only the tool's own checks those.
 */
export function withoutAmbiguousRules({ format, pattern, multipleOf, ...schema }: JsonSchema): JsonSchema {
  return mapChildren(schema, (child, step) =>
    mayBeLoosened(child, step) ? withoutAmbiguousRules(child) : child,
  );
}

/** In some places a looser part makes the whole stricter: a value may then fit two forms of a `oneOf`. */
function mayBeLoosened(child: JsonSchema, step: string): boolean {
  if (!step.startsWith('/oneOf/')) return !['/not', '/if', '/contains'].includes(step);
  return Object.values(propertiesOf(child)).some((field) => isObject(field) && field.const !== undefined);
}
