import { copyJson, isObject, listOf } from '../../json.js';
import type { JsonSchema } from '../schema.js';
import { dereference } from './references.js';
import { admitsType, propertiesOf, someSchema } from './walk.js';

type Fill = (value: unknown) => void;

/**
 * Fills in the defaults of missing properties, after the check. Ajv would do so before it, and then
 * refuse good input over a `default` that breaks its own schema, such as the common `null` for a string.
 */
export function defaultsFiller(root: JsonSchema): Fill | undefined {
  const fillers = new Map<JsonSchema, Fill>();
  const matters = (schema: JsonSchema) => someSchema(schema, (node) => 'default' in node || '$ref' in node);

  function fillerFor(node: JsonSchema): Fill {
    const schema = dereference(node, root);
    const known = fillers.get(schema);
    if (known) return known;
    const steps: Fill[] = [];
    const fill: Fill = (value) => {
      for (const step of steps) step(value);
    };
    fillers.set(schema, fill);

    for (const [name, property] of Object.entries(propertiesOf(schema))) {
      if (name === '__proto__' || !isObject(property) || !matters(property)) continue;
      const fallback = admitsType(property, property.default) ? property.default : undefined;
      const fillInside = fillerFor(property);
      steps.push((value) => {
        if (!isObject(value)) return;
        if (Object.hasOwn(value, name)) fillInside(value[name]);
        else if (fallback !== undefined) value[name] = copyJson(fallback);
      });
    }
    if (isObject(schema.items) && !schema.prefixItems && matters(schema.items)) {
      const fillItem = fillerFor(schema.items);
      steps.push((value) => {
        if (Array.isArray(value)) value.forEach(fillItem);
      });
    }
    steps.push(...listOf(schema.allOf).filter(isObject).map(fillerFor));
    return fill;
  }

  return someSchema(root, (node) => 'default' in node) ? fillerFor(root) : undefined;
}
