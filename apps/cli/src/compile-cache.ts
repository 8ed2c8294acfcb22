import { mkdirSync } from 'node:fs';
import nodeModule from 'node:module';
import { homedir } from 'node:os';
import { join } from 'node:path';

/** Leaves a client's first requests to be answered before the files are written. */
const SAVE_AFTER_MS = 1000;

/** From Node 22: https://nodejs.org/api/module.html#module-compile-cache */
const { enableCompileCache, flushCompileCache } = nodeModule as {
  enableCompileCache?: (folder: string) => void;
  flushCompileCache?: () => void;
};

/** Has V8 keep its compiled code for what is imported from now on. Node checks each entry against its source. */
export function cacheCompiledCode(): void {
  if (!enableCompileCache) return;
  try {
    // Not Node's default folder, which is under /tmp: another user could put code there.
    const folder = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'tercet', 'v8');
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    enableCompileCache(folder);
  } catch {
    // Without a folder, every start compiles again.
  }
}

/** Node saves the compiled code only when the process exits by itself, and a server is often killed. */
export function saveCompiledCode(): void {
  setTimeout(() => flushCompileCache?.(), SAVE_AFTER_MS).unref();
}
