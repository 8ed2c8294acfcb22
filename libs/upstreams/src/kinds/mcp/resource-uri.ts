import { isDeepStrictEqual } from 'node:util';
import { ToolError, UriTemplate, type JsonObject } from '#core';

/** A URL parser drops these or ends the path at them, so a server would read other values than a rule has seen. */
const DELIMITERS = /[\s\p{Cc}\\#?]/gu;

const delimitersIn = (uri: string) => uri.match(DELIMITERS)?.join();

/**
 * Fills in a resource template. No value can lead out of the part of the server that the template stands for.
 * @param written The URI as the caller spelled it. It is used if it still says the same as the variables.
 */
export function uriFor(text: string, variables: JsonObject, written?: string): string {
  const template = new UriTemplate(text);
  const values = variables as Record<string, string>;
  const leadsOut = template.variables.find((name) => values[name]?.split(/[/\\]/).includes('..'));
  if (leadsOut) throw new ToolError(`The value of "${leadsOut}" may not hold "..".`);
  const expanded = template.expand(values);
  if (written === undefined || delimitersIn(written) !== delimitersIn(expanded)) return expanded;
  return isDeepStrictEqual(template.match(written), { ...values }) ? written : expanded;
}
