import { authenticatedId, isFinal, type CallerIdentity, type Store } from '#core';
import { sleep, type Clock } from '../clock.js';
import { isHidden, type TaskRecord } from '../model/record.js';
import { scanTasks } from '../store/listing.js';
import type { TaskRepository } from '../store/repository.js';
import type { TaskFiles } from '../store/task-files.js';
import type { Undos } from '../store/undos.js';
import { SubscriptionRecords } from '../webhooks/records.js';

export interface EraseOptions {
  readonly store: Store;
  readonly tasks: TaskRepository;
  readonly files?: TaskFiles;
  readonly undos: Undos;
  readonly clock: Clock;
  /** All that may have webhooks. */
  readonly shells: readonly string[];
}

export interface ErasedTasks {
  readonly erased: number;
  /** How many had not finished. */
  readonly canceled: number;
  /** The ids of the tasks that are still stored, because they are not undone yet. */
  readonly left: readonly string[];
}

/** A commit that is under way is applied within this time, or never. */
const COMMIT_MS = 2000;
const UNDO_TIMEOUT_MS = 30_000;
const POLL_MS = 100;
const REMOVED_AT_ONCE = 100;

/** Cancels and removes the tasks that a caller has now, with their logs, files and webhooks. */
export async function eraseTasks(options: EraseOptions, caller: CallerIdentity): Promise<ErasedTasks> {
  const { store, tasks, undos, clock } = options;
  const startedAt = clock.now();
  // The caller's own index lacks the tasks that theirs called. Those are erased however late they were made.
  const scope = caller.tenant === undefined ? 'all' : { tenant: caller.tenant };
  const isTheirs = (task: TaskRecord) =>
    authenticatedId(task.caller) === authenticatedId(caller) &&
    (task.createdAt <= startedAt || isHidden(task));
  const found = new Set<string>();
  /** The undos that are under way, each with the id of the task that it undoes. */
  const undoing = new Map<string, string>();
  let canceled = 0;

  function addUndo({ id, state, undoOf = id }: TaskRecord): void {
    found.add(id);
    if (!isFinal(state)) undoing.set(id, undoOf);
  }

  async function cancel(seen: TaskRecord): Promise<void> {
    found.add(seen.id);
    if (seen.undoOf) addUndo(seen);
    if (seen.undoOf ?? (await isCalledByUndo(tasks, seen))) return;
    const task = isFinal(seen.state)
      ? seen
      : (await tasks.update(seen.id, () => [{ type: 'cancel' }])).stored?.value;
    // A called task may have been canceled already, along with its parent.
    if (!task || (task === seen && task.changedAt <= startedAt && !task.hasUndo)) return;
    if (task.state === 'canceled' && task.changedAt >= startedAt) canceled++;
    const undo = await undos.start(task);
    if (undo) addUndo(undo);
  }

  // A scan can miss a task that moves, and a handler can call a tool as it is canceled. So what has changed is
  // scanned again, until that finds nothing.
  const deadline = clock.monotonic() + UNDO_TIMEOUT_MS;
  for (let since = 0, isDone = false; !isDone;) {
    const before = { time: clock.now(), found: found.size, canceled };
    for await (const page of scanTasks(store, { scope, since })) {
      const theirs = page.filter(({ value }) => isTheirs(value) && !found.has(value.id));
      await Promise.all(theirs.map(({ value }) => cancel(value)));
    }
    if (canceled > before.canceled) await sleep(clock, COMMIT_MS);
    await awaitUndos(options, undoing, deadline);
    isDone = since > 0 && found.size === before.found;
    since = before.time - COMMIT_MS;
  }

  const left = [...undoing.values()];
  for (const id of [...undoing].flat()) found.delete(id);
  const removed = await removeAll(options, [...found]);
  return { erased: removed, canceled, left };
}

async function isCalledByUndo(tasks: TaskRepository, { parent }: TaskRecord): Promise<boolean> {
  const caller = parent && (await tasks.find(parent.id))?.value;
  return caller !== undefined && (caller.undoOf !== undefined || isCalledByUndo(tasks, caller));
}

/** Takes each undo out of `undoing` as it ends. */
async function awaitUndos(
  { tasks, clock }: EraseOptions,
  undoing: Map<string, string>,
  deadline: number,
): Promise<void> {
  for (const id of undoing.keys()) {
    const hasEnded = async () => isFinal((await tasks.find(id))?.value.state ?? 'completed');
    while (!(await hasEnded()) && clock.monotonic() < deadline) await sleep(clock, POLL_MS);
    if (await hasEnded()) undoing.delete(id);
  }
}

/** Gives how many tasks it removed, undos aside. */
async function removeAll(
  { store, tasks, files, clock, shells }: EraseOptions,
  ids: readonly string[],
): Promise<number> {
  let removed = 0;
  const webhooks = shells.map((shell) => new SubscriptionRecords(store, clock, shell));
  const remove = async (id: string) => {
    // Files and webhooks go first, as they are found by their task if this has to be run again.
    await files?.removeOf(id);
    for (const records of webhooks) for (const record of await records.of(id)) await records.remove(record);
    const stored = await tasks.find(id);
    // One that has not ended was called by an undo that is still under way.
    if (!stored || !isFinal(stored.value.state)) return;
    await tasks.remove(stored);
    if (!stored.value.undoOf) removed++;
  };
  for (let at = 0; at < ids.length; at += REMOVED_AT_ONCE)
    await Promise.all(ids.slice(at, at + REMOVED_AT_ONCE).map(remove));
  return removed;
}
