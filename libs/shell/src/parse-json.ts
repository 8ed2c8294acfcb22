import { messageOf, TercetError, type Json, type Limits } from '#core';

const decoder = new TextDecoder('utf-8', { fatal: true });

/** @throws TercetError `malformed_json`, or `too_large` past the depth limit. */
export function parseJson(source: Uint8Array | string, { depth }: Pick<Limits, 'depth'>): Json {
  let value: Json;
  try {
    value = JSON.parse(typeof source === 'string' ? source : decoder.decode(source)) as Json;
  } catch (error) {
    throw new TercetError('malformed_json', `The request is not valid JSON: ${messageOf(error)}.`);
  }
  if (!isDeeper(value, depth)) return value;
  throw new TercetError('too_large', `The JSON is nested past the limit of ${depth} levels (limits.depth).`);
}

function isDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (levels === 0) return true;
  if (Array.isArray(value)) return value.some((item) => isDeeper(item, levels - 1));
  for (const key in value) if (isDeeper((value as Record<string, unknown>)[key], levels - 1)) return true;
  return false;
}
