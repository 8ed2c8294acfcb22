import { didYouMean, quote, SetupError } from '#core';
import type { Shell } from 'tercet/shell';

/** A process loads only the shells that it runs. */
const SHELLS: Readonly<Record<string, () => Promise<{ default: Shell }>>> = {
  mcp: () => import('#shells/mcp'),
  a2a: () => import('#shells/a2a'),
  anp: () => import('#shells/anp'),
};

export const SHELL_NAMES = Object.keys(SHELLS);

export const PARTS = [...SHELL_NAMES, 'worker'];

/** The parts that a process runs: those named, or all. */
export function checkParts(named: readonly string[] = []): string[] {
  const stray = named.find((part) => !PARTS.includes(part));
  if (stray === undefined) return named.length > 0 ? [...new Set(named)] : PARTS;
  const hint = didYouMean(stray, PARTS) || ` The parts are ${PARTS.join(', ')}.`;
  throw new SetupError(`There is no part ${quote(stray)}.${hint}`);
}

export async function loadShells(parts: readonly string[]): Promise<Shell[]> {
  const loaded = await Promise.all(parts.flatMap((part) => SHELLS[part]?.() ?? []));
  return loaded.map((module) => module.default);
}
