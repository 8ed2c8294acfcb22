import { printError } from './terminal.js';

/** Something that the user can put right. */
export class CommandError extends Error {
  override name = 'CommandError';
}

/** Ends the process over an error. One that was written for the user is shown without its stack. */
export function fail(error: unknown): never {
  const isForUser =
    error instanceof Error && ['CommandError', 'SetupError', 'TercetError'].includes(error.name);
  if (isForUser) printError(error.message);
  else console.error(error);
  process.exit(1);
}
