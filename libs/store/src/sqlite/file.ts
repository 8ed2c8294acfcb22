import { chmod, mkdir, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';

/** Makes sure that the file exists, for this user alone. SQLite gives its side files the same mode. */
export async function createPrivately(path: string): Promise<void> {
  const folder = dirname(path);
  if (await mkdir(folder, { recursive: true, mode: 0o700 }))
    await writeFile(join(folder, '.gitignore'), '*\n');
  try {
    // An existing file is never opened here: closing it would drop the locks that SQLite holds in this process.
    await writeFile(path, '', { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    const existing = await stat(path);
    if (!existing.isFile()) throw new Error('it is not a file', { cause: error });
    if (existing.size === 0) await chmod(path, 0o600);
  }
}
