/** Ends the process over an error. One that was written for the user is shown without its stack. */
export function fail(error: unknown): never {
  const isForUser = error instanceof Error && ['SetupError', 'TercetError'].includes(error.name);
  console.error(isForUser ? error.message : error);
  process.exit(1);
}
