import type { _, CodeKeywordDefinition, FuncKeywordDefinition, KeywordCxt, KeywordDefinition } from 'ajv';
import { isObject } from '../../json.js';
import { lengthOf } from '../messages.js';

/**
 * Ajv's own keywords count the code points of every string. A code point is one or two UTF-16 units, so `length` mostly
 * decides. They are written as code, since for a function Ajv would build the path of each string.
 */
function lengthKeywords(code: typeof _): CodeKeywordDefinition[] {
  // A pattern never meets a string that is too long.
  const common = { type: 'string', schemaType: 'number', before: 'pattern' } as const;
  const count = ({ gen, data }: KeywordCxt) => code`${gen.scopeValue('func', { ref: lengthOf })}(${data})`;
  return [
    {
      ...common,
      keyword: 'maxLength',
      code(cxt) {
        const [length, most] = [code`${cxt.data}.length`, cxt.schemaCode];
        cxt.fail(code`${length} > ${most} && (${length} > ${most} * 2 || ${count(cxt)} > ${most})`);
      },
    },
    {
      ...common,
      keyword: 'minLength',
      code(cxt) {
        const [length, least] = [code`${cxt.data}.length`, cxt.schemaCode];
        cxt.fail(code`${length} < ${least} * 2 && ${count(cxt)} < ${least}`);
      },
    },
  ];
}

const originals = new WeakMap<unknown[], unknown[]>();

/** Two ids can round to one double, so `uniqueItems` must look at a list as it was before rounding. */
export function rememberOriginal(rounded: unknown[], original: unknown[]): void {
  originals.set(rounded, original);
}

/** Ajv's own keyword compares every pair of objects, which takes minutes on a list of a few megabytes. */
const UNIQUE_ITEMS: FuncKeywordDefinition = {
  keyword: 'uniqueItems',
  type: 'array',
  errors: false,
  validate: (unique: boolean, items: unknown[]) =>
    !unique || new Set((originals.get(items) ?? items).map(canonical)).size === items.length,
};

function canonical(value: unknown): unknown {
  if (typeof value === 'number') return value;
  return JSON.stringify(value, (_key, part: unknown) =>
    isObject(part) ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1))) : part,
  );
}

/**
 * Standard keywords, in place of those of Ajv that are slow on large values.
 * @param code Ajv's template tag for code.
 */
export function replacements(code: typeof _): KeywordDefinition[] {
  return [...lengthKeywords(code), UNIQUE_ITEMS];
}
