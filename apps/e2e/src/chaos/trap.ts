import { existsSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

// A trap holds one handler of one process just after its effect, so that a strike lands on work however fast the
// machine is. It is a file in the project's folder: empty while set, and naming the effect once sprung.
const fileOf = (pid) => `trap ${pid}`;

/** The test's side. */
export function setTrap(folder, pid) {
  const file = join(folder, fileOf(pid));
  writeFileSync(file, '');
  return { caught: () => readFileSync(file, 'utf8'), release: () => rmSync(file) };
}

/** The tool's side. */
export async function springTrap(effect) {
  const file = fileOf(process.pid);
  if (statSync(file, { throwIfNoEntry: false })?.size !== 0) return;
  writeFileSync(file, effect);
  while (existsSync(file)) await sleep(10);
}
