export type Json = null | boolean | number | string | Json[] | JsonObject;

export interface JsonObject {
  [key: string]: Json | undefined;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** `JSON.stringify`, typed as it behaves: `undefined` and functions have no JSON form. */
export const toJson = JSON.stringify as (value: unknown) => string | undefined;
