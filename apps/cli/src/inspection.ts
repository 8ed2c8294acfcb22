import { Console } from 'node:console';
import type { Catalog } from '#core';
import type { Configuration, ProcessOptions } from '#host';

/** The exit status of a command that worked, and whose answer is no. One that could not work exits with 1. */
export const ANSWER_IS_NO = 2;

/** Whatever the user's modules print goes to stderr, which leaves stdout to the command's answer. */
export function divertConsole(): void {
  globalThis.console = new Console(process.stderr);
}

/** The configuration and its catalog, with nothing served. */
export async function inspect(
  options: ProcessOptions,
  { accepting = false } = {},
): Promise<{ configuration: Configuration; catalog: Catalog }> {
  divertConsole();
  const { loadCatalog, readConfiguration } = await import('#host');
  const configuration = readConfiguration(options);
  return { configuration, catalog: await loadCatalog(configuration, accepting) };
}

/** Ends the process once its output is written, as the user's modules may have left timers or sockets open. */
export function finish(status: number): void {
  process.stdout.write('', () => process.exit(status));
}
