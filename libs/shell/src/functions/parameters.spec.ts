import { Ajv2020 } from 'ajv/dist/2020.js';
import { geminiSchema } from './gemini-schema.js';
import { fieldAliases, parametersOf } from './parameters.js';

import fc from 'fast-check';

const name = fc.constantFrom('a', 'b', 'enum', 'items');

const { value, schema } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, true, 1, 2.5, '', 'a'),
    fc.array(tie('value'), { maxLength: 2 }),
    fc.dictionary(name, tie('value'), { noNullPrototype: true }),
  ),
  inner: fc.oneof(tie('schema'), fc.constant({ $ref: '#' })),
  schema: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(
      ...[
        {},
        { const: 'a' },
        { const: true },
        { enum: [1, null] },
        { type: ['string', 'null'], minLength: 1 },
      ],
      ...[{ type: 'number', exclusiveMinimum: 1 }, { type: 'array' }, { not: { type: 'string' } }],
    ),
    fc.record({ type: fc.constant('array'), items: tie('inner') }),
    fc.record({ type: fc.constant('array'), prefixItems: fc.tuple(tie('inner')), items: fc.boolean() }),
    fc.dictionary(fc.constantFrom('anyOf', 'oneOf', 'allOf'), fc.tuple(tie('schema'), tie('schema')), {
      maxKeys: 1,
    }),
    fc.record({
      type: fc.constant('object'),
      properties: fc.dictionary(name, tie('inner')),
      required: fc.uniqueArray(name, { maxLength: 1 }),
      additionalProperties: fc.boolean(),
    }),
  ),
}));

const input = fc
  .tuple(
    fc.dictionary(name, schema),
    fc.constantFrom({}, { anyOf: [{ required: ['a'] }, { required: ['b'] }] }),
  )
  .map(([properties, rule]) => JSON.parse(JSON.stringify({ type: 'object', properties, ...rule })));

function subschemas(node) {
  if (typeof node !== 'object') return [];
  const { properties = {}, $defs = {}, items, prefixItems, additionalProperties, anyOf, oneOf, allOf } = node;
  const children = [
    Object.values(properties),
    Object.values($defs),
    items,
    prefixItems,
    additionalProperties,
    anyOf,
    oneOf,
    allOf,
  ];
  return [node, ...children.flat().flatMap(subschemas)];
}

const GEMINI =
  /^(type|description|enum|anyOf|items|prefixItems|maxItems|properties|additionalProperties|required)$/;

test("a declared schema is valid, within its vendor's subset, and refuses nothing that the tool takes", () => {
  const ajv = new Ajv2020({ strict: false, code: { optimize: false } });
  const objects = fc.array(fc.dictionary(name, value, { maxKeys: 2, noNullPrototype: true }), {
    minLength: 30,
    maxLength: 30,
  });
  fc.assert(
    fc.property(input, objects, (original, samples) => {
      const common = parametersOf(original);
      const gemini = geminiSchema(common);
      expect(Object.keys(common).filter((keyword) => /Of$/.test(keyword))).toEqual([]);
      for (const node of subschemas(common))
        if (node.type === 'array') expect(typeof node.items).toBe('object');
      for (const keyword of new Set(subschemas(gemini).flatMap(Object.keys))) expect(keyword).toMatch(GEMINI);

      const taken = samples.filter(ajv.compile(original));
      for (const declared of [common, gemini]) {
        const accepts = ajv.compile(declared);
        expect(taken.filter((sample) => !accepts(sample))).toEqual([]);
      }
    }),
    { seed: 9, numRuns: 40 },
  );
});

test('a rule that a vendor cannot take is still told to the model', () => {
  const original = {
    type: 'object',
    properties: { sku: { type: 'string', description: 'The item.', pattern: '^x' } },
    not: { required: ['b'] },
  };
  expect(geminiSchema(parametersOf(original))).toEqual({
    type: 'object',
    description: '(Also: {"not":{"required":["b"]}})',
    properties: { sku: { type: 'string', description: 'The item. (Also: {"pattern":"^x"})' } },
  });
});

test('a schema that refers to itself from every field stays small', () => {
  const properties = Object.fromEntries(
    Array.from({ length: 30 }, (_, index) => [`f${index}`, { $ref: '#' }]),
  );
  expect(subschemas(geminiSchema({ type: 'object', properties })).length).toBeLessThan(4000);
});

test('aliases are allowed names, and differ from each other and from every field', () => {
  const allowed = /^[A-Za-z_]\w{0,63}$/;
  const field = fc.oneof(
    fc.string({ unit: fc.constantFrom(...'a_$2'), maxLength: 3 }),
    fc.string({ size: 'large' }),
  );
  fc.assert(
    fc.property(fc.uniqueArray(field), (names) => {
      const aliases = fieldAliases(
        { properties: Object.fromEntries(names.map((each) => [each, {}])) },
        allowed,
      );
      const declared = names.map((each) => aliases.get(each) ?? each);
      expect(new Set(declared.filter((each) => allowed.test(each))).size).toBe(names.length);
    }),
    { seed: 9 },
  );
});
