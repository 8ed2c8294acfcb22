import { isObject, type Json, type JsonObject, type JsonSchema, type ToolInfo } from 'tercet/shell';
import { objectOf } from './format.js';

/* One field such as `$filter` or `page[size]` makes a vendor refuse the whole list of tools, so it gets an alias. */

/** The alias of each field whose name is not allowed. */
export function aliasesIn(schema: JsonSchema, allowed: RegExp | undefined): Map<string, string> {
  const names = Object.keys(objectOf(schema.properties));
  const taken = new Set(names);
  const aliases = new Map<string, string>();
  for (const name of names.filter((each) => allowed?.test(each) === false)) {
    const stem = name
      .replace(/\W/g, '_')
      .replace(/^(?=\d|$)/, '_')
      .slice(0, 56);
    let alias = stem;
    for (let count = 2; taken.has(alias); count++) alias = `${stem}_${count}`;
    taken.add(alias);
    aliases.set(name, alias);
  }
  return aliases;
}

export function renamed(object: JsonObject, names: ReadonlyMap<string, string>): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [names.get(name) ?? name, value]));
}

/** A model's input as the tool takes it. */
export function withOwnFieldNames(
  input: Json | undefined,
  tool: ToolInfo | undefined,
  allowed: RegExp | undefined,
) {
  if (!tool || !allowed || !isObject(input)) return input;
  const aliases = [...aliasesIn(tool.inputSchema, allowed)];
  return renamed(input, new Map(aliases.map(([name, alias]) => [alias, name])));
}
