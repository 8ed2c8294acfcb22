/** What browsers add to `JSON`, and TypeScript's library does not have: https://tc39.es/proposal-json-parse-with-source/ */
interface ExactJson {
  parse(
    text: string,
    reviver: (key: string, value: unknown, context?: { source?: string }) => unknown,
  ): unknown;
  rawJSON(source: string): unknown;
  isRawJSON?(value: unknown): boolean;
}

const json = JSON as unknown as ExactJson;
const MAY_BE_LONG = /[\d.]{16}|\de[+-]?\d{3}/i;

/**
 * `JSON.parse`, but a number that it would round, such as a 64-bit id, is kept in a form that `JSON.stringify` writes
 * with the same digits. An approver must read the id that will run.
 */
export function parseJson(text: string): unknown {
  if (!MAY_BE_LONG.test(text)) return JSON.parse(text);
  return json.parse(text, (_key, value, { source = '' } = {}) =>
    typeof value === 'number' && MAY_BE_LONG.test(source) && source !== String(value)
      ? json.rawJSON(source)
      : value,
  );
}

export function tryParseJson(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

/** Whether a value is a number, be it one that `parseJson` kept exact. */
export const isNumber = (value: unknown) => typeof value === 'number' || json.isRawJSON?.(value) === true;
