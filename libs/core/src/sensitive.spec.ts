import 'reflect-metadata';
import { expect, test } from '@jest/globals';
import { Type } from 'class-transformer';
import { IsInt, IsOptional, IsString, ValidateNested } from 'class-validator';
import fc from 'fast-check';
import { z } from 'zod';
import { compileSchema } from './schema/compile.js';
import { Field } from './schema/field.js';
import type { JsonSchema } from './schema/schema.js';
import { holdsSensitive, Mask, MASKED, sensitiveFields } from './sensitive.js';

class Card {
  @Field({ sensitive: true }) @IsInt() cvv!: number;
}
class Payment {
  @IsString() note!: string;
  @Field({ sensitive: true }) @IsOptional() @IsString({ each: true }) tokens?: string[];
  @ValidateNested() @Type(() => Card) card!: Card;
}
const secret = { type: 'string', sensitive: true };
const zodSecret = z.string().meta({ sensitive: true });

test.each([
  ['a class', Payment, ['tokens', 'cvv']],
  [
    'zod',
    z.object({
      note: z.string(),
      tokens: z.array(zodSecret).nullable(),
      pin: zodSecret.transform(Number).optional(),
      trimmed: zodSecret.trim().min(1),
      outer: z.string().transform(Number).meta({ sensitive: true }),
    }),
    ['tokens', 'pin', 'trimmed', 'outer'],
  ],
  ['a union', z.union([z.object({ a: zodSecret }), z.object({ a: z.number(), b: z.string() })]), ['a']],
  [
    'recursive JSON Schema',
    { properties: { next: { $ref: '#' }, key: { $ref: '#/$defs/secret' } }, $defs: { secret } },
    ['key'],
  ],
  ['JSON Schema with open fields', { type: 'object', additionalProperties: secret }, ['*']],
  ['a field that is only called so', { properties: { sensitive: { type: 'boolean' } } }, []],
])('the sensitive fields of %s are found', (_kind, source, names) => {
  expect(sensitiveFields(compileSchema(source, 'input').json)).toEqual(names);
});

test('a schema holds what is sensitive at any depth, and through references that lead back to it', () => {
  const next = { $ref: '#/$defs/list' };
  const holds = (item: JsonSchema) =>
    holdsSensitive(next, { $defs: { secret, list: { properties: { next, items: { items: item } } } } });
  expect([holds({ $ref: '#/$defs/secret' }), holds({ type: 'string' })]).toEqual([true, false]);
});

test('a field is masked whatever it holds, and its value wherever it is long enough to recognize', () => {
  const input = { card: { number: 41112222, cvv: '123' }, ill: true, items: 123 };
  const mask = new Mask().learn(['card', 'ill'], [input]);
  expect(mask.data({ input, error: 'Card 41112222 of order 123', copy: 41112222 })).toEqual({
    input: { card: MASKED, ill: MASKED, items: 123 },
    error: `Card ${MASKED} of order 123`,
    copy: MASKED,
  });
});

test('no value survives in text, as it is or quoted as JSON, however many there are', () => {
  const value = fc.string({ minLength: 4, unit: fc.constantFrom('a', 'b', '"', '\n', '$', '.') });
  fc.assert(
    fc.property(fc.array(value, { minLength: 1, maxLength: 150, size: 'max' }), (keys) => {
      const masked = new Mask().learn(['keys'], [{ keys }]).text(`${keys.join()} ${JSON.stringify(keys)}`);
      const forms = keys.flatMap((key) => [key, JSON.stringify(key).slice(1, -1)]);
      expect(forms.filter((form) => masked.includes(form))).toEqual([]);
    }),
    { seed: 1 },
  );
});
