import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

const all = /^Cpus_allowed_list:\s*(.*)$/m.exec(readFileSync('/proc/self/status', 'utf8'))[1];
const numbers = all.match(/\d+/g);

/** The first and last cores that this process may use, which in a container need not start at 0. */
export const CORES = { all, server: numbers[0], client: numbers.at(-1) };

export function pinned(core, command) {
  return core === undefined ? command : ['taskset', '-c', core, ...command];
}

/** Moves every thread of a running process. */
export function pin(pid, core) {
  execFileSync('taskset', ['--all-tasks', '--pid', '--cpu-list', core, `${pid}`]);
}
