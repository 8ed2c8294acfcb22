import { z } from 'zod';
import type { ShellRequest } from 'tercet/shell';
import { invalidInput } from '#core';

export const paging = {
  cursor: z.string().optional(),
  limit: z.coerce.number().int().min(1).max(100).optional(),
};

export function queryOf<T>(request: ShellRequest, schema: z.ZodType<T>): T {
  return checked('query', schema, Object.fromEntries(request.query));
}

export function bodyOf<T>(request: ShellRequest, schema: z.ZodType<T>): T {
  return checked('body', schema, request.body.length > 0 ? request.json() : {});
}

function checked<T>(subject: string, schema: z.ZodType<T>, value: unknown): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw invalidInput(
    subject,
    parsed.error.issues.map(({ path, message }) => ({ path: path.join('.'), message })),
  );
}
