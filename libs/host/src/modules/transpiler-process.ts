import { readFileSync } from 'node:fs';
import { SourceError } from './source-error.js';
import { transpile } from './transpile.js';

export type Transpiled = { readonly code: string } | { readonly problem: string };

function answer(file: string): Transpiled {
  try {
    return { code: transpile(readFileSync(file, 'utf8'), file) };
  } catch (error) {
    return { problem: error instanceof SourceError ? error.message : `${file}: ${String(error)}` };
  }
}

// With a callback, an answer to a server that has gone is dropped, not thrown.
process.on('message', (file: string) => process.send?.(answer(file), () => undefined));
