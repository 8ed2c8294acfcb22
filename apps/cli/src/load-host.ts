import { createRequire } from 'node:module';
import type * as Host from '#host';

/**
 * The same as `import('#host')`, but sooner. In Node 20 an import reads each of Nest's three hundred files through the
 * thread pool, where `require` reads them directly.
 */
export async function loadHost(): Promise<typeof Host> {
  return process.features.require_module
    ? (createRequire(import.meta.url)('#host') as typeof Host)
    : import('#host');
}
