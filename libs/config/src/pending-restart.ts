// In a reload, keeps the changes that wait for a restart from holding up the others, or from making them unsafe.
import { isObject, matches, namesMatching, SetupError, valueAt, type Catalog, type Rule } from '#core';
import { couldBeUnder } from '#upstreams';
import { Configuration } from './configuration.js';
import type { Source } from './source.js';

/** A change to these must not be left out, as it may take a key or a tool away. */
const ACCESS_SECTIONS = ['auth', 'expose', 'endpoints', 'admin'];

/**
 * A process gets a new variable of its environment only at a restart. A section that names one stays as it is.
 * @param source Has a `SetupError` in place of each value whose variable is not set.
 */
export function withoutUnsetVariables(source: Source, current: Source): Source {
  if (!isObject(source.data)) return source;
  const sections = Object.entries(source.data).map(([key, value]): [string, unknown] => {
    const unset = findError(value);
    if (unset && ACCESS_SECTIONS.includes(key)) throw unset;
    return [key, unset ? valueAt(current.data, [key]) : value];
  });
  return { ...source, data: Object.fromEntries(sections) };
}

function findError(value: unknown): SetupError | undefined {
  if (value instanceof SetupError) return value;
  return typeof value === 'object' && value ? Object.values(value).map(findError).find(Boolean) : undefined;
}

/** Whether the change to a setting may bring a tool that matches a pattern. */
export function mayAddTool(setting: string, pattern: string, { data }: Source): boolean {
  const [section, name = ''] = setting.split('.');
  if (section === 'assistant') return matches(pattern, 'assistant');
  if (section !== 'upstreams') return section === 'modules';
  return valueAt(data, [section, name]) !== undefined && couldBeUnder(name, pattern);
}

/**
 * Whether the new rules give out a running tool without the approval that it needs now. If the tools change too, those
 * rules were not written for it: a module that is removed with its approvals is still served, and still matches `*`.
 */
export function dropsApproval(current: Configuration, next: Configuration, { exposable }: Catalog): boolean {
  const namedBy = (rules: readonly Rule[]) =>
    new Set(rules.flatMap(({ tools }) => tools.flatMap((pattern) => namesMatching(pattern, exposable))));
  const heldBy = ({ settings }: Configuration) =>
    namedBy(settings.expose.filter(({ approvers }) => approvers));
  const [granted, stillHeld] = [namedBy(next.settings.expose), heldBy(next)];
  return [...heldBy(current)].some((name) => granted.has(name) && !stillHeld.has(name));
}

export function withRulesOf(
  { source: current }: Configuration,
  { source, addedShells }: Configuration,
): Configuration {
  const mixed = new Configuration({
    ...source,
    data: { ...(source.data as object), expose: valueAt(current.data, ['expose']) },
    locate: (path) => (path[0] === 'expose' ? current : source).locate(path),
  });
  mixed.addShells(addedShells, false);
  return mixed;
}
