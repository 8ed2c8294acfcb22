import type { PresentedTask } from '#host';
import { printTable } from '../terminal.js';

/** An entry of a task's log, or an event of its stream, as the operator API gives it. */
export type Entry = { readonly at: string; readonly type: string } & Record<string, unknown>;

export function printTasks(tasks: readonly PresentedTask[]): void {
  const rows = tasks.map(({ task_id, state, error, tool, caller, changed_at }) => {
    const standing = state === 'failed' && error ? `failed (${error.code})` : state;
    return [task_id, standing, tool, caller, changed_at];
  });
  printTable(rows, ['TASK', 'STATE', 'TOOL', 'CALLER', 'SINCE']);
}

export function describeEntry({ at, type, state, ...details }: Entry): string[] {
  const shown = Object.entries(details).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return [at, typeof state === 'string' ? state : type, shown.join(' ')];
}
