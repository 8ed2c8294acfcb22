import { didYouMean, quote, SetupError } from '#core';
import type { Shell } from 'tercet/shell';
import type { Configuration } from './config/configuration.js';

/** A process loads only the shells that it runs. */
const BUILT_IN = new Map<string, () => Promise<{ default: Shell }>>([
  ['mcp', () => import('#shells/mcp')],
  ['a2a', () => import('#shells/a2a')],
  ['anp', () => import('#shells/anp')],
  ['rest', () => import('#shells/rest')],
]);

export const BUILT_IN_SHELLS = [...BUILT_IN.keys()];

/** The parts that a process runs: those named, or all. */
export function checkParts({ shellNames }: Configuration, named: readonly string[] = []): string[] {
  const parts = [...shellNames, 'worker'];
  const stray = named.find((part) => !parts.includes(part));
  if (stray === undefined) return named.length > 0 ? [...new Set(named)] : parts;
  const hint = didYouMean(stray, parts) || ` The parts are ${parts.join(', ')}.`;
  throw new SetupError(`There is no part ${quote(stray)}.${hint}`);
}

/** The shells among these parts, or all if none is named. */
export async function loadShells(
  { addedShells }: Configuration,
  parts: readonly string[] = [],
): Promise<Shell[]> {
  const runs = (name: string) => parts.length === 0 || parts.includes(name);
  const builtIn = await Promise.all([...BUILT_IN].flatMap(([name, load]) => (runs(name) ? load() : [])));
  return [...builtIn.map((module) => module.default), ...addedShells.filter(({ name }) => runs(name))];
}
