import 'reflect-metadata';
import { Exclude, Expose, Transform, Type } from 'class-transformer';
import * as is from 'class-validator';
import { describeIssues } from '../../errors.js';
import { compileSchema } from '../compile.js';
import { Field } from '../field.js';

const input = (type) => compileSchema(type, 'input');
const told = async (type, value) => describeIssues((await input(type).check(value)).issues ?? []);
const custom = (validate, options) =>
  is.ValidateBy(
    { name: 'custom', validator: { validate, defaultMessage: () => '$property is refused' } },
    options,
  );

it('publishes descriptions, defaults, enums and inherited properties', () => {
  enum Level {
    Low,
    High,
  }
  let serial = 0;
  class Base {
    @Field('Who.') name!: string;
  }
  class Input extends Base {
    @is.IsEnum(Level) level = Level.High;
    @Field({ examples: [['a']] }) @is.IsOptional() @is.MinLength(1, { each: true }) tags?: string[];
    @Field({ default: 5 }) @is.IsPositive() size!: number;
    @is.IsInt() id = serial++;
    @is.Allow() extra: unknown;
  }
  expect(input(Input).json).toEqual({
    type: 'object',
    properties: {
      name: { type: 'string', description: 'Who.' },
      level: { type: 'integer', enum: [0, 1], default: 1 },
      tags: { type: 'array', items: { type: 'string', minLength: 1 }, examples: [['a']] },
      size: { type: 'number', exclusiveMinimum: 0, default: 5 },
      id: { type: 'integer' },
      extra: {},
    },
    required: ['name'],
    additionalProperties: false,
  });
  expect(input(Input).check({ name: 'x' }).value).toMatchObject({ name: 'x', level: 1, size: 5 });
});

it('gives instances all the way down, and keeps classes of one name apart', async () => {
  const [Text, Count] = [is.IsString(), is.IsInt()].map((rule) => {
    class Part {
      @rule value: unknown;
    }
    return Part;
  });
  class Tree {
    @Type(() => Text) @is.ValidateNested() text: unknown;
    @Type(() => Count) @is.ValidateNested() count: unknown;
    @Type(() => Tree) @is.ValidateNested({ each: true }) children: Tree[] = [];
  }
  const leaf = { text: { value: 'a' }, count: { value: 1 } };
  const [child] = input(Tree).check({ ...leaf, children: [leaf] }).value.children;
  expect([child, child.text, child.count].map(({ constructor }) => constructor)).toEqual([Tree, Text, Count]);
  expect(await told(Tree, { ...leaf, children: [{ ...leaf, count: { value: 'a' } }] })).toBe(
    'children[0].count.value: expected an integer, got a string',
  );
});

it('finds a nested class and a date from their TypeScript types', async () => {
  class Span {
    @is.MinDate(new Date('2020-01-01')) from!: Date;
  }
  class Input {
    @is.ValidateNested() @Field() span!: Span;
  }
  expect(input(Span).json.properties.from).toEqual({ type: 'string', format: 'date-time' });
  expect(input(Input).check({ span: { from: '2021-01-01T00:00:00Z' } }).value.span.from).toEqual(
    new Date('2021'),
  );
  expect(await told(Input, { span: { from: '2019-01-01T00:00:00Z' } })).toMatch(
    /^span.from: minimal allowed date/,
  );
  expect(await told(Input, { span: { from: '2021-06-30T23:59:60Z' } })).toBe(
    'span.from: expected a time that exists',
  );
});

it('picks a subtype by its discriminator', async () => {
  class Card {
    @is.IsString() number!: string;
  }
  class Cash {
    @is.IsInt() cents!: number;
  }
  const subTypes = [
    { name: 'card', value: Card },
    { name: 'cash', value: Cash },
  ];
  class Input {
    @Type(() => Object, { discriminator: { property: 'kind', subTypes } }) @is.ValidateNested() pay: unknown;
  }
  expect(input(Input).check({ pay: { kind: 'cash', cents: 1 } }).value.pay).toBeInstanceOf(Cash);
  expect(await told(Input, { pay: { kind: 'cash', cents: '' } })).toBe(
    'pay.cents: expected an integer, got an empty string',
  );
});

it('transforms before it applies the rules, as Nest does', async () => {
  class Input {
    @Transform(({ value }) => value.trim()) @is.Length(1, 3) code!: string;
    @Expose({ name: 'tag_list' })
    @Field({ type: 'string' })
    @Transform(({ value }) => value.split(','))
    @is.IsIn(['a', 'b'], { each: true })
    tags: string[] = [];
  }
  expect(input(Input).json.properties.tag_list).toEqual({ type: 'string' });
  expect(input(Input).check({ code: '  abc ', tag_list: 'a,b' }).value).toEqual({
    code: 'abc',
    tags: ['a', 'b'],
  });
  expect(await told(Input, { code: ' ', tag_list: 'a,c' })).toBe(
    'code: must be longer than or equal to 1 characters; tag_list[1]: must be one of the following values: a, b',
  );
  expect(await told(Input, { code: 1 })).toBe(
    'code: expected a string of 1 to 3 characters, got the number 1',
  );
});

it("reports class-validator's own rules and the author's messages along with the rest", async () => {
  class Input {
    @is.IsEmail() mail!: string;
    @is.Matches(/^ab$/i) code!: string;
    @is.Min(18, { message: 'Adults only.' }) age!: number;
    @is.IsBoolean() sure!: boolean;
  }
  expect(input(Input).json.properties).toMatchObject({ mail: { format: 'email' }, age: { minimum: 18 } });
  expect(await told(Input, { mail: 'a@b.co', code: 'AB', age: 18, sure: true })).toBe('');
  expect(await told(Input, { mail: '\ud800@b.co', code: 'x', age: 1, sure: 1 })).toBe(
    'mail: fails the rule isEmail; code: must match /^ab$/i regular expression; age: Adults only; ' +
      'sure: expected true or false, got the number 1',
  );
});

it('runs custom and conditional rules on the instance', async () => {
  class Input {
    @is.IsInt() from = 0;
    @custom((to, { object }) => object instanceof Input && to > object.from) to!: number;
    @is.ValidateIf(({ to }) => to > 9) @is.MinLength(2) reason?: string;
  }
  expect(await told(Input, { to: 1, reason: '' })).toBe('');
  expect(await told(Input, { to: 0 })).toBe('to: is refused');
  expect(await told(Input, { to: 10 })).toBe('reason: must be longer than or equal to 2 characters');
});

it("runs a custom rule that has a built-in one's name", async () => {
  const same = { validate: (value, { object, constraints }) => value === object[constraints[0]] };
  class Input {
    @is.IsString() word!: string;
    @is.ValidateBy({ name: 'equals', constraints: ['word'], validator: same }) again!: string;
  }
  expect(await told(Input, { word: 'a', again: 'a' })).toBe('');
  expect(await told(Input, { word: 'a', again: 'word' })).toBe('again: fails the rule equals');
});

it('waits for async rules, a few at a time, and stops once it has enough issues', async () => {
  let calls = 0;
  class Input {
    @is.IsInt({ each: true }) @custom(async (id) => (calls++, id > 0), { each: true }) ids!: number[];
  }
  expect(await told(Input, { ids: [...Array(120).fill(1), 0] })).toBe('ids[120]: is refused');
  calls = 0;
  expect((await input(Input).check({ ids: Array(100_000).fill(0) })).issues).toHaveLength(20);
  expect(calls).toBe(50);
});

it('bounds a list that class-validator must search for repeats', async () => {
  class Input {
    @is.ArrayUnique((name) => name.toLowerCase()) @is.IsString({ each: true }) names!: string[];
  }
  expect(input(Input).json.properties.names.maxItems).toBe(10_000);
  expect(await told(Input, { names: ['a', 'A'] })).toBe("names: All names's elements must be unique");
  expect(await told(Input, { names: Array(10_001).fill('a') })).toMatch('of at most 10000 items');
});

it('takes null in an input only where it is declared, and in an output wherever it is optional', async () => {
  class Shape {
    @is.IsOptional() @is.IsIn(['a']) plain?: string;
    @is.IsOptional() @Field({ type: ['string', 'null'] }) @is.IsEmail() cleared?: string | null;
    @is.IsOptional() @Type(() => Shape) next?: unknown;
  }
  const nulls = { plain: null, cleared: null, next: null };
  expect(await told(Shape, nulls)).toBe('plain: expected "a", got null; next: expected an object, got null');
  expect(compileSchema(Shape, 'output').check(nulls).value).toBe(nulls);
});

it('goes by the rules where they differ from the TypeScript type', () => {
  class Extra {}
  class Input {
    @is.IsDateString() day!: Date;
    @is.IsObject() extra!: Extra;
    @Field({ items: { description: 'An id.' } }) @is.Min(1, { each: true }) ids!: number[];
  }
  expect(input(Input).json.properties).toEqual({
    day: { type: 'string' },
    extra: { type: 'object' },
    ids: { type: 'array', items: { type: 'number', minimum: 1, description: 'An id.' } },
  });
  const value = { day: '2027-01-01', extra: { a: 1 }, ids: [1] };
  expect(input(Input).check(value)).toEqual({ value });
});

it('passes a free-form object through untouched', () => {
  class Input {
    @is.IsObject() data!: object;
  }
  const data = JSON.parse('{"constructor":1,"__proto__":{"admin":true}}');
  const passed = input(Input).check({ data }).value.data;
  expect(Object.entries(passed)).toEqual(Object.entries(data));
  expect(Object.getPrototypeOf(passed)).toBe(Object.getPrototypeOf(data));
});

it('names the class, the property and the fix when a type cannot be worked out', () => {
  class Bare {}
  class Union {
    @is.IsOptional() id?: string | number;
  }
  class List {
    @is.IsArray() @is.ValidateNested({ each: true }) rows!: Bare[];
  }
  class Outer {
    @is.ValidateNested() @Field() inner!: Bare;
  }
  expect(() => input(Union)).toThrow(
    'Union.id: nothing gives the type of it. Add a rule such as @IsString()',
  );
  expect(() => input(List)).toThrow(/^List.rows: .* its items.*@Type\(\(\) => Item\)/);
  expect(() => input(Outer)).toThrow('Outer.inner: Bare has no decorated properties.');
});

it('refuses an input property that has an initializer and no rule, unless it is plainly not input', () => {
  class Page {
    @is.IsString() query!: string;
    limit = 10;
  }
  class Search {
    @is.ValidateNested() @Type(() => Page) page!: Page;
  }
  class Cat {
    kind = 'cat';
    @is.IsInt() lives = 9;
    @Exclude() seen = new Set();
    purr = () => 'prr';
  }
  class Owner {
    @is.ValidateNested()
    @Type(() => Object, { discriminator: { property: 'kind', subTypes: [{ name: 'cat', value: Cat }] } })
    pet!: Cat;
  }
  expect(() => input(Search)).toThrow('Page.limit has an initializer but no rule');
  expect(compileSchema(Page, 'output').json.required).toEqual(['query']);
  expect(input(Owner).check({ pet: { kind: 'cat' } }).value.pet).toBeInstanceOf(Cat);
});
