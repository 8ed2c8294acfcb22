import 'reflect-metadata';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { IsIn, IsInt, IsString, Max, MaxLength, Min, ValidateNested } from 'class-validator';
import { Type } from 'class-transformer';
import { z } from 'zod';
import * as mini from 'zod/mini';
import { describeIssues, SetupError } from '../errors.js';
import { exampleOf } from '../catalog/example.js';
import { compileSchema, nestSchema } from './compile.js';

const input = (source) => compileSchema(source, 'input');
const told = (source, value) => describeIssues(input(source).check(value).issues ?? []);
const object = (properties, rest) => ({ type: 'object', properties, ...rest });

class Item {
  @IsString() @MaxLength(3) sku!: string;
  @IsInt() @Min(1) @Max(9) count = 1;
}
class Order {
  @IsIn(['post', 'courier']) by!: string;
  @ValidateNested({ each: true }) @Type(() => Item) items!: Item[];
}
const zodOrder = z.strictObject({
  by: z.enum(['post', 'courier']),
  items: z.array(z.strictObject({ sku: z.string().max(3), count: z.int().min(1).max(9).default(1) })),
});
const jsonOrder = object(
  {
    by: { type: 'string', enum: ['post', 'courier'] },
    items: {
      type: 'array',
      items: object(
        {
          sku: { type: 'string', maxLength: 3 },
          count: { type: 'integer', minimum: 1, maximum: 9, default: 1 },
        },
        { required: ['sku'], additionalProperties: false },
      ),
    },
  },
  { required: ['by', 'items'], additionalProperties: false },
);

describe.each([
  ['a class', Order],
  ['zod', zodOrder],
  ['JSON Schema', jsonOrder],
])('an order described by %s', (_, source) => {
  it('is published the same', () => expect(input(source).json).toEqual(jsonOrder));

  it('has its defaults filled in, with no promise', () => {
    expect(input(source).check({ by: 'post', items: [{ sku: 'a' }] })).toEqual({
      value: { by: 'post', items: [{ sku: 'a', count: 1 }] },
    });
  });

  it('names each bad field in the same words', () => {
    const { issues } = input(source).check({
      by: 'pots',
      items: [{ cuont: 1 }, { sku: 'long', count: 0 }, 7],
    });
    expect(Object.fromEntries(issues.map(({ path, message }) => [path, message]))).toEqual({
      by: 'expected one of "post", "courier", got a different string (did you mean "post"?)',
      'items[0].sku': 'missing, expected a string of at most 3 characters',
      'items[0].cuont': 'unknown field (did you mean "count"?)',
      'items[1].sku': 'expected a string of at most 3 characters, got a string of 4 characters',
      'items[1].count': 'expected an integer from 1 to 9, got 0',
      'items[2]': 'expected an object, got the number 7',
    });
    expect(told(source, null)).toBe('expected an object, got null');
  });

  it('reports at most 20 issues, and only the first in a huge input', () => {
    const issuesFor = (length) => input(source).check({ by: 'post', items: Array(length).fill(0) }).issues;
    expect(issuesFor(100)).toHaveLength(20);
    expect(issuesFor(2_000_000)).toEqual([
      { path: 'items[0]', message: 'expected an object, got the number 0' },
    ]);
  });

  it('accepts a huge input that is valid', () => {
    const items = Array.from({ length: 10_000 }, () => ({ sku: 'a' }));
    expect(input(source).check({ by: 'post', items }).value.items).toHaveLength(10_000);
  });

  it('takes __proto__ and constructor for ordinary unknown fields', () => {
    const value = JSON.parse('{"by":"post","items":[],"__proto__":{"admin":true},"constructor":1}');
    expect(
      input(source)
        .check(value)
        .issues.map(({ path }) => path),
    ).toEqual(['__proto__', 'constructor']);
  });

  it('cuts a long field name short', () => {
    expect(told(source, { by: 'post', items: [], ['k'.repeat(1e6)]: 1 }).length).toBeLessThan(300);
  });
});

const zodUnion = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('card'), number: z.string() }),
  z.object({ kind: z.literal('bank'), iban: z.string(), bic: z.string().optional() }),
]);

describe.each([
  ['zod', zodUnion],
  ['JSON Schema', { ...z.toJSONSchema(zodUnion, { io: 'input' }) }],
])('a union at the root, in %s', (_, source) => {
  it('is published as one plain object that lists the forms', () => {
    const { $schema, ...json } = input(source).json;
    const text = { type: 'string' };
    expect(json).toEqual({
      type: 'object',
      description:
        'Give the fields of one of these: { kind: "card", number } or { kind: "bank", iban, bic? }.',
      properties: { kind: { type: 'string', enum: ['card', 'bank'] }, number: text, iban: text, bic: text },
      required: ['kind'],
    });
    expect($schema === undefined).toBe(source === zodUnion);
  });

  it('is still enforced, with the issues of the form that was meant', () => {
    expect(told(source, { kind: 'bank', number: '1' })).toBe('iban: missing, expected a string');
    expect(told(source, { kind: 'cash' })).toMatch(
      /^kind: expected one of "card", "bank", got a different string/,
    );
  });
});

describe('a Standard Schema', () => {
  it("keeps its transforms, its refinements and its author's messages", async () => {
    const source = z.object({
      tags: z.string().transform((text) => text.split(',')),
      age: z.number().min(18, 'Adults only.'),
      name: z.string().refine(async (name) => name !== 'root', 'is taken'),
    });
    expect(await input(source).check({ tags: 'a,b', age: 18, name: 'x' })).toEqual({
      value: { tags: ['a', 'b'], age: 18, name: 'x' },
    });
    const { issues } = await input(source).check({ tags: '', age: 1, name: 'root' });
    expect(describeIssues(issues)).toBe('age: Adults only; name: is taken');
  });

  it('names the format that a number is too large for', () => {
    const source = { type: 'object', properties: { id: { type: 'integer', format: 'int32' } } };
    expect(told(source, { id: 2 ** 33 })).toBe('id: expected an integer in int32 format, got 8589934592');
  });

  it('reports the branch of a union that was meant', () => {
    const source = z.object({ to: z.union([z.string(), z.object({ id: z.int() })]) });
    expect(told(source, { to: { id: '1' } })).toBe('to.id: expected an integer, got a string');
    expect(told(source, { to: true })).toBe('to: expected a string or an object, got true');
  });

  it('publishes the side that the role sees', () => {
    const source = z.object({ n: z.number().default(1) });
    expect([input(source).json.required, compileSchema(source, 'output').json.required]).toEqual([
      undefined,
      ['n'],
    ]);
  });

  it.each([
    [mini.object({}), 'cannot describe itself as JSON Schema'],
    [z.object({ at: z.date() }), 'has no JSON Schema form: Date cannot be represented'],
    [{ name: z.string() }, 'Wrap the object: z.object'],
    [undefined, 'A schema must be'],
  ])('is refused when it cannot be published (%#)', (source, message) => {
    expect(() => input(source)).toThrow(message);
  });
});

describe('a JSON Schema', () => {
  const tree = {
    $ref: '#/$defs/node',
    $defs: {
      node: object({ size: { type: 'integer', default: 0 }, children: { items: { $ref: '#/$defs/node' } } }),
    },
  };

  it('has its references inlined and keeps its other keywords', () => {
    const address = object({ city: { type: 'string', 'x-mcp-header': 'City' } });
    const rest = {
      $schema: 'https://json-schema.org/draft/2020-12/schema',
      $defs: { address: { $anchor: 'place', ...address } },
      allOf: [{ anyOf: [{ required: ['home'] }, { required: ['work'] }] }],
      if: { required: ['work'] },
      then: { required: ['home'] },
      default: { $ref: 'data, not a reference' },
    };
    const source = object(
      { home: { $ref: '#/$defs/address', description: 'Home.' }, work: { $ref: '#place' } },
      rest,
    );
    expect(input(source).json).toEqual(
      object({ home: { ...address, description: 'Home.' }, work: address }, rest),
    );
    expect(told(source, { work: { city: 1 } })).toBe(
      'home: missing; work.city: expected a string, got the number 1',
    );
  });

  it('applies both a reference and the constraints beside it', () => {
    const source = object(
      { n: { $ref: '#/$defs/n', maximum: 9 } },
      { $defs: { n: { type: 'number', maximum: 5 } } },
    );
    expect(told(source, { n: 7 })).toBe('n: expected a number of at most 5, got 7');
  });

  it('keeps recursive references, and fills defaults through them', () => {
    expect(input(tree).json).toMatchObject({
      type: 'object',
      properties: { children: { items: { type: 'object', $ref: '#/$defs/node' } } },
    });
    expect(input(tree).check({ children: [{}] })).toEqual({ value: { size: 0, children: [{ size: 0 }] } });
  });

  it('stays small when inlining would double it forty times', () => {
    const $defs = { d40: { type: 'string' } };
    for (let level = 0; level < 40; level++) {
      const next = { $ref: `#/$defs/d${level + 1}` };
      $defs[`d${level}`] = object({ left: next, right: next });
    }
    const source = { $ref: '#/$defs/d0', $defs };
    expect(JSON.stringify(input(source).json).length).toBeLessThan(10_000);
    expect(told(source, { left: { right: 1 } })).toBe('left.right: expected an object, got the number 1');
  });

  it('answers for a bad value deep in a recursive union', () => {
    const form = (op) => object({ op: { const: op }, of: { $ref: '#' } }, { required: ['op'] });
    let value = { op: 'xor' };
    for (let level = 0; level < 60; level++) value = { op: 'or', of: value };
    expect(input({ anyOf: [form('and'), form('or')] }).check(value).issues).toHaveLength(1);
  });

  it.each([[{}], [{ properties: {} }], [{ allOf: [{ required: ['a'] }] }]])(
    'takes %j for an object',
    (source) => {
      expect(input(source).json.type).toBe('object');
      expect(told(source, [])).toBe('expected an object, got an array');
    },
  );

  it('reads draft-07 and OpenAPI habits, and tolerates what it does not know', () => {
    const source = object(
      {
        pair: { items: [{ type: 'string' }], additionalItems: false },
        code: { type: 'string', pattern: '^\\_', format: 'house-code', id: 'code' },
        note: { type: 'string', nullable: true },
        any: { nullable: true },
        price: { multipleOf: 0.01 },
        mail: { type: 'string', format: 'email' },
      },
      { $schema: 'http://json-schema.org/draft-07/schema#', $async: true },
    );
    expect(told(source, { pair: ['a'], code: '_', note: null, price: 19.99 })).toBe('');
    expect(told(source, { pair: [1], mail: 'x' })).toBe(
      'pair[0]: expected a string, got the number 1; mail: expected a string in email format, got a different string',
    );
  });

  it('is compiled once for each role', () => {
    const source = object({ n: { type: 'number' } });
    expect(input(source)).toBe(input(source));
    expect(compileSchema(source, 'output')).not.toBe(input(source));
  });

  it('ignores a default of the wrong type, and shares none between calls', () => {
    const schema = input(object({ a: { type: 'string', default: null }, b: { default: [] } }));
    schema.check({}).value.b.push(1);
    expect(schema.check({})).toEqual({ value: { b: [] } });
  });

  it('does not find inherited properties in a value', () => {
    expect(told(object({ toString: { type: 'string' } }, { required: ['constructor'] }), {})).toBe(
      'constructor: missing',
    );
  });

  it('compares objects whatever their keys are called', () => {
    const source = object({ a: { enum: [{ x: 1 }] }, b: { const: { x: 1 } } });
    expect(input(source).check({ a: { valueOf: 1 }, b: { toString: 1 } }).issues).toHaveLength(2);
    expect(told(source, { a: { x: 1 }, b: { x: 1 } })).toBe('');
  });

  it('finds repeats in a long list of objects, whatever the order of their keys', () => {
    const source = object({ rows: { type: 'array', uniqueItems: true } });
    const rows = Array.from({ length: 100_000 }, (_, id) => ({ id, valueOf: 0 }));
    expect(told(source, { rows })).toBe('');
    expect(told(source, { rows: [...rows, { valueOf: 0, id: 5 }] })).toMatch(
      'expected an array without repeats',
    );
  });

  it('does not clash with another of the same $id', () => {
    const [text, number] = ['string', 'number'].map((type) => object({ a: { type } }, { $id: 'urn:x:same' }));
    expect([told(text, { a: '' }), told(number, { a: 1 })]).toEqual(['', '']);
  });

  it.each([
    [
      object({ a: { type: 'strng' } }),
      /at #\/properties\/a: "strng" is not one of .* Did you mean "string"\?/,
    ],
    [object({ a: 'string' }), /"properties" must be an object whose values are schemas/],
    [object({ a: { required: true } }), /"required" must be a list of property names/],
    [object({ a: { pattern: '(' } }), /Invalid regular expression/],
    [object({ a: { $ref: '#/$defs/a' } }), /points at nothing/],
    [object({ a: { $ref: '#/%' } }), /points at nothing/],
    [object({ a: { $ref: 'other.json' } }), /leaves the schema/],
    [{ $ref: '#' }, /leads back to itself/],
    [
      object({ a: { $ref: '#/$defs/a' } }, { $defs: { a: { anyOf: [{ $ref: '#/$defs/a' }] } } }),
      /leads back to itself/,
    ],
  ])('is refused at once when it is malformed: %j', (source, message) => {
    expect(() => input(source)).toThrow(SetupError);
    expect(() => input(source)).toThrow(message);
  });

  it.each([
    ['$defs', tree],
    [
      'the root',
      object({ size: { type: 'integer' }, children: { items: { $ref: '#' } } }, { $id: 'urn:x:tree' }),
    ],
  ])('can be nested twice in one document when it recurs through %s', (_, source) => {
    const { json } = compileSchema(source, 'output');
    const validate = new Ajv2020({ strict: false }).compile(
      object({
        a: nestSchema(json, '/properties/a'),
        b: { anyOf: [nestSchema(json, '/properties/b/anyOf/0')] },
      }),
    );
    const holding = (size) => ({ children: [{ children: [{ size }] }] });
    const values = [{ a: holding(1), b: holding(1) }, { a: holding('') }, { b: holding('') }];
    expect(values.map((value) => validate(value))).toEqual([true, false, false]);
  });
});

it('an example meets small minimums, and stays small under huge ones', () => {
  const grid = (least) => {
    const row = { type: 'array', minItems: least, items: { type: 'string', minLength: least } };
    return { type: 'array', minItems: least, items: row };
  };
  expect(exampleOf(grid(5))).toEqual(Array(5).fill(Array(5).fill('textx')));
  expect(JSON.stringify(exampleOf(grid(1e9))).length).toBeLessThan(25_000);
});
