import { execFileSync } from 'node:child_process';
import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('..', import.meta.url));

/** Copies all that Git does not ignore, as it is now, committed or not. */
export function copyCheckout(folder) {
  const flags = ['-z', '--cached', '--others', '--exclude-standard'];
  const files = execFileSync('git', ['ls-files', ...flags], { cwd: ROOT, encoding: 'utf8' }).split('\0');
  for (const file of files.filter((each) => each && existsSync(join(ROOT, each))))
    cpSync(join(ROOT, file), join(folder, file));
}
