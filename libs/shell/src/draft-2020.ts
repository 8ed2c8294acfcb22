import { mapChildren, type JsonSchema } from '#core';

/** The schema in draft 2020-12, which OpenAPI 3.1 and the models' APIs take. A draft-07 tuple is invalid there. */
export function asDraft2020(schema: JsonSchema): JsonSchema {
  const { $schema, additionalItems, ...node } = mapChildren(schema, asDraft2020);
  if (typeof node.$ref === 'string')
    node.$ref = node.$ref.replace(/\/items(?=\/\d+(?:\/|$))/g, '/prefixItems');
  if (!Array.isArray(node.items)) return node;
  const { items, ...rest } = node;
  return { ...rest, prefixItems: items, ...(additionalItems !== undefined && { items: additionalItems }) };
}
