import 'reflect-metadata';
import { Transform, Type } from 'class-transformer';
import { IsArray, IsObject, IsString, ValidateNested } from 'class-validator';
import fc from 'fast-check';
import { z } from 'zod';
import { compileSchema } from './compile.js';

const input = (source) => compileSchema(source, 'input');

class Item {
  @IsString() sku!: string;
}
class Loose {
  @ValidateNested({ each: true }) @Type(() => Item) items!: Item[];
  @IsObject() extra!: object;
  @IsArray() @IsString({ each: true }) tags!: string[];
}
const plain = z.object({
  items: z.array(z.strictObject({ sku: z.string(), count: z.int().default(1) })),
  extra: z.record(z.string(), z.union([z.array(z.number()), z.tuple([z.string()])])).nullable(),
  tags: z.array(z.string()).optional(),
});
const objectsIn = (value) =>
  typeof value === 'object' && value ? [value, ...Object.values(value).flatMap(objectsIn)] : [];
const order = fc.record({
  items: fc.array(fc.record({ sku: fc.constant('A') })),
  extra: fc.dictionary(fc.constantFrom('a', 'b'), fc.array(fc.integer())),
  tags: fc.array(fc.string()),
});

test.each([Loose, plain])(
  'a schema that copies its value leaves that alone, and shares no object with it (%#)',
  (source) => {
    expect(input(source).copiesValue).toBe(true);
    const property = fc.property(order, (given) => {
      const before = JSON.stringify(given);
      const { value } = input(source).check(given);
      expect(value.tags).toEqual(given.tags);
      expect(objectsIn(value).filter((part) => objectsIn(given).includes(part))).toEqual([]);
      expect(JSON.stringify(given)).toBe(before);
    });
    fc.assert(property, { seed: 1 });
  },
);

class Transformed {
  @IsString() @Transform(({ value }) => value) name!: string;
}

test.each([
  Transformed,
  { type: 'object' },
  z.looseObject({}),
  z.object({ deep: z.array(z.object({ any: z.unknown() })) }),
  z.object({ deep: z.record(z.string(), z.any()).optional() }),
  z.object({ deep: z.preprocess((given) => given, z.string()) }),
  z.object({ deep: z.string().transform(Number) }),
  z.object({ deep: z.string().refine(Boolean) }),
])("one that runs its author's code, or passes objects on, does not say that it copies (%#)", (source) => {
  expect(input(source).copiesValue).toBeFalsy();
});
