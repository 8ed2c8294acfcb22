import { z } from 'zod';
import { invalidInput, isObject, issuesOf } from '#core';
import type { ShellRequest } from './http.js';

const compilations = new WeakMap<z.ZodType, z.ZodType>();

/** The query parameters of a listing of tasks. */
export const paging = {
  cursor: z.string().optional(),
  limit: z.coerce.number().int().min(1).max(100).optional(),
};

/** A size is checked first, or a long list of bad items would cost an issue for each. */
function atMost(most: number) {
  const fits = (value: unknown) =>
    (Array.isArray(value) ? value : Object.keys(isObject(value) ? value : {})).length <= most;
  return z.custom(fits, { error: `expected at most ${most} entries` });
}

export function boundedList<Item extends z.ZodType>(item: Item, most = 100) {
  return atMost(most).pipe(z.array(item));
}

export function boundedRecord<Item extends z.ZodType>(item: Item, most = 1000) {
  return atMost(most).pipe(z.record(z.string(), item));
}

/** A parameter that is left empty, as a form or a URL template leaves it, counts as not given. */
export function queryOf<T>(request: ShellRequest, schema: z.ZodType<T>): T {
  const given = [...request.query].filter(([, text]) => text !== '');
  return checked(schema, Object.fromEntries(given), 'query');
}

export function bodyOf<T>(request: ShellRequest, schema: z.ZodType<T>): T {
  return checked(schema, request.body.length > 0 ? request.json() : undefined, 'body');
}

/**
 * Checks a part of the protocol's own message, where nothing counts as an empty object. A tool's input needs no check from a shell.
 * @throws TercetError `invalid_input`
 */
export function checked<T>(schema: z.ZodType<T>, value: unknown, subject: string): T {
  const parsed = compiled(schema).safeParse(value ?? {});
  if (parsed.success) return parsed.data;
  throw invalidInput(subject, issuesOf(parsed.error));
}

/** A schema that zod has turned into one function. That is done on first use, so it costs the start nothing. */
export function compiled<T>(schema: z.ZodType<T>): z.ZodType<T> {
  let made = compilations.get(schema);
  if (!made) compilations.set(schema, (made = z.compile(schema)));
  return made as z.ZodType<T>;
}
