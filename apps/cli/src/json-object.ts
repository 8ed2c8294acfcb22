import { isObject, messageOf, type JsonObject } from '#core';
import { CommandError } from './failure.js';

/** The value of a flag that takes a JSON object. */
export function parseObject(flag: string, text: string): JsonObject {
  try {
    const parsed: unknown = JSON.parse(text);
    if (isObject(parsed)) return parsed;
    throw new Error('it has no named fields');
  } catch (cause) {
    throw new CommandError(`${flag} must be a JSON object: ${messageOf(cause)}.`, { cause });
  }
}
