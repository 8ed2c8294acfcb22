import 'reflect-metadata';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { plainToInstance, Type } from 'class-transformer';
import * as is from 'class-validator';
import fc from 'fast-check';
import { z } from 'zod';
import { compileSchema } from './compile.js';

enum Level {
  Low,
  High,
}

/** Each kind of field as class-validator and zod write it, with values on its edges. */
const KINDS = [
  { rules: (o) => [is.IsString(o)], zod: z.string(), good: ['', 'a'] },
  { rules: (o) => [is.IsString(o), is.IsNotEmpty(o)], zod: z.string().min(1), good: ['a'] },
  { rules: (o) => [is.Length(2, 3, o)], zod: z.string().min(2).max(3), good: ['ab', 'abc'] },
  { rules: (o) => [is.MinLength(1, o), is.Length(2, 4, o)], zod: z.string().min(1).min(2), good: ['ab'] },
  { rules: (o) => [is.Matches(/^a+$/, o)], zod: z.string().regex(/^a+$/), good: ['a', 'aa'] },
  {
    rules: (o) => [is.Matches(/a/, o), is.Matches(/c/, o)],
    zod: z.string().regex(/a/).regex(/c/),
    good: ['abc'],
  },
  { rules: (o) => [is.Min(1, o), is.IsInt(o), is.Max(3, o)], zod: z.int().min(1).max(3), good: [1, 3] },
  { rules: (o) => [is.Min(0, o), is.Min(2, o)], zod: z.number().min(0).min(2), good: [2, 2.5] },
  { rules: (o) => [is.IsNumber({}, o), is.IsPositive(o)], zod: z.number().positive(), good: [0.5, 4] },
  { rules: (o) => [is.IsBoolean(o)], zod: z.boolean(), good: [true, false] },
  { rules: (o) => [is.IsEnum(Level, o)], zod: z.enum(Level), good: [0, 1] },
  { rules: (o) => [is.IsIn(['a', 1], o)], zod: z.literal(['a', 1]), good: ['a', 1] },
];
const STRAYS = [null, true, -1, 0, 1, 1.5, 4, '', 'a', 'b', 'abcd', 'Low', [], [1], ['a'], {}, { a: 1 }];

const { shape: shapes } = fc.letrec((tie) => ({
  shape: fc.dictionary(fc.constantFrom('a', 'b', 'c'), tie('field'), { minKeys: 1, maxKeys: 3 }),
  field: fc.record({
    kind: fc.oneof({ maxDepth: 2 }, { weight: 3, arbitrary: fc.nat(KINDS.length - 1) }, tie('shape')),
    list: fc.constantFrom(false, false, 'plain', 'bounded'),
    presence: fc.constantFrom('required', 'optional', 'default'),
  }),
}));

const isNested = ({ kind }) => typeof kind === 'object';
const hasDefault = (field) => field.presence === 'default' && !isNested(field) && !field.list;

function classOf(shape) {
  const fields = Object.entries(shape);
  class Base {}
  class Generated extends Base {
    constructor() {
      super();
      for (const [name, field] of fields) if (hasDefault(field)) this[name] = KINDS[field.kind].good[0];
    }
  }
  for (const [name, field] of fields) {
    const options = { each: Boolean(field.list) };
    const nested = isNested(field) && classOf(field.kind);
    const rules = nested
      ? [Type(() => nested), is.ValidateNested(options)]
      : KINDS[field.kind].rules(options);
    if (field.list) rules.push(is.IsArray());
    if (field.list === 'bounded')
      rules.push(is.ArrayNotEmpty(), is.ArrayMaxSize(2), ...(nested ? [] : [is.ArrayUnique()]));
    if (field.presence === 'optional') rules.push(is.IsOptional());
    for (const rule of rules) rule((name === 'a' ? Base : Generated).prototype, name);
  }
  return Generated;
}

function zodOf(shape) {
  const fields = Object.entries(shape).map(([name, field]) => {
    let type = isNested(field) ? zodOf(field.kind) : KINDS[field.kind].zod;
    if (field.list) type = field.list === 'bounded' ? z.array(type).min(1).max(2) : z.array(type);
    if (hasDefault(field)) type = type.default(KINDS[field.kind].good[0]);
    return [name, field.presence === 'optional' ? type.optional() : type];
  });
  return z.strictObject(Object.fromEntries(fields));
}

/** Values that are mostly right, since a wholly random one is refused by everything. */
function valuesOf(shape) {
  const mostly = (arbitrary, other) => fc.oneof({ weight: 12, arbitrary }, other);
  const strays = fc.constantFrom(...STRAYS);
  const fields = Object.entries(shape).map(([name, field]) => {
    const one = mostly(
      isNested(field) ? valuesOf(field.kind) : fc.constantFrom(...KINDS[field.kind].good),
      strays,
    );
    const value = field.list ? mostly(fc.array(one, { maxLength: 3 }), strays) : one;
    return [name, mostly(value, fc.constant(undefined))];
  });
  return fc.record({ ...Object.fromEntries(fields), stray: mostly(fc.constant(undefined), strays) });
}

/** Where docs/reference/schemas.md says that Tercet is stricter than class-validator. */
function isDocumentedDifference(shape, value) {
  return Object.entries(shape).some(([name, field]) => {
    const given = value[name];
    if (given === null) return field.presence === 'optional';
    if (given === undefined) return isNested(field) && field.presence !== 'optional';
    const items = field.list && Array.isArray(given) ? given : [given];
    if (!isNested(field)) return KINDS[field.kind].good[0] === Level.Low && items.includes('Low');
    return items.some((item) => Array.isArray(item) || isDocumentedDifference(field.kind, Object(item)));
  });
}

const copy = (value) => JSON.parse(JSON.stringify(value));
const cases = shapes.chain((shape) =>
  fc.tuple(fc.constant(shape), fc.array(valuesOf(shape), { minLength: 20, maxLength: 20 })),
);

/** Runs `compare` on generated values, and makes sure that many were accepted and many refused. */
function holds(sourceOf, compare) {
  const seen = { accepted: 0, refused: 0 };
  const property = fc.property(cases, ([shape, values]) => {
    const source = sourceOf(shape);
    const schema = compileSchema(source, 'input');
    const agrees = compare({ shape, source, schema });
    for (const value of values) {
      const checked = schema.check(copy(value));
      seen[checked.issues ? 'refused' : 'accepted']++;
      expect(checked.issues).not.toEqual([]);
      agrees(copy(value), checked);
    }
  });
  fc.assert(property, { seed: 2027, numRuns: 100 });
  expect(Math.min(seen.accepted, seen.refused)).toBeGreaterThan(500);
}

it.each([
  ['classes', classOf],
  ['zod schemas', zodOf],
  [
    'JSON Schemas with references',
    (shape) => ({ ...z.toJSONSchema(zodOf(shape), { io: 'input', reused: 'ref' }) }),
  ],
])('accepts exactly what it publishes, for generated %s', (_, sourceOf) => {
  const ajv = new Ajv2020({ strict: false });
  holds(sourceOf, ({ schema }) => {
    expect(JSON.stringify(schema.json)).not.toContain('$ref');
    const published = ajv.compile(schema.json);
    return (value, checked) => expect([value, !checked.issues]).toEqual([value, published(value)]);
  });
});

it('agrees with class-validator and class-transformer, apart from the documented differences', () => {
  holds(classOf, ({ shape, source }) => (value, checked) => {
    const instance = plainToInstance(source, value);
    const errors = is.validateSync(instance, { whitelist: true, forbidNonWhitelisted: true });
    const isValid = errors.length === 0 && !isDocumentedDifference(shape, value);
    expect([value, !checked.issues]).toEqual([value, isValid]);
    if (isValid) expect(checked.value).toStrictEqual(instance);
  });
});
