import { text } from 'node:stream/consumers';
import { quote, type Json, type JsonObject } from '#core';
import { CommandError } from '../failure.js';
import { parseObject } from '../json-object.js';

/** A call's input: the object of `--input`, with the fields laid over it. */
export async function readInput(fields: readonly string[], input = '{}'): Promise<JsonObject> {
  const whole = parseObject('--input', input === '-' ? await text(process.stdin) : input);
  return { ...whole, ...Object.fromEntries(fields.map(parseField)) };
}

/** The sign decides the type, never the look of the value: `zip=01234` and `id=1` stay text. */
function parseField(field: string): [string, Json] {
  const [, name, isJson, value = ''] = /^([^={]+?)(:)?=(.*)$/s.exec(field) ?? [];
  if (name === undefined)
    throw new CommandError(`${quote(field)} is not a field. Write name=text or name:=json, or use --input.`);
  try {
    return [name, isJson ? (JSON.parse(value) as Json) : value];
  } catch (cause) {
    throw new CommandError(
      `${name}: ${quote(value)} is not JSON. For text, write ${name}= in place of ${name}:=.`,
      { cause },
    );
  }
}
