import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** Where the first of these programs is on PATH, if any is. */
export function onPath(...names) {
  const folders = process.env.PATH.split(delimiter);
  return names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
}

/** Jest's `describe`, for tests that need one of these programs. Without it they are skipped, but fail in CI. */
export function describeWith(...names) {
  return (title, block) => {
    if (onPath(...names)) return describe(title, block);
    if (process.env.CI !== 'true') return describe.skip(title, block);
    test(title, () => {
      throw new Error(`${names[0]} is not on PATH. Install it: CI skips no test.`);
    });
  };
}
