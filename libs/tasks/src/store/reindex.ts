import type { Listed, Store } from '#core';
import { IDS_INDEX, indexesOf, mainIndexOf, startingWith, taskKey, toolIndex } from '../model/keys.js';
import type { TaskRecord } from '../model/record.js';
import { countTasks, scanTasks } from './listing.js';

/**
 * Adds the tasks that release 0.1.0 wrote last to the indexes that it did not have. Until an upgrade is over there may
 * be more of them, so every process repeats this. When there are none, it reads only the sizes of the indexes.
 */
export async function reindexOlderTasks(store: Store, signal: AbortSignal): Promise<void> {
  async function isComplete(): Promise<boolean> {
    const [indexed, all] = await Promise.all([store.count(IDS_INDEX), countTasks(store, {}, {})]);
    return indexed >= all;
  }

  async function reindex(stored: Listed<TaskRecord>): Promise<void> {
    const { id, tool } = stored.value;
    const index = toolIndex(mainIndexOf(stored.value), tool);
    if ((await store.count(index, startingWith(stored.position))) > 0) return;
    await store.update<TaskRecord>(
      taskKey(id),
      (task) => task && { value: task, indexes: indexesOf(task) },
      stored,
    );
  }

  if (await isComplete()) return;
  for await (const page of scanTasks(store)) {
    if (signal.aborted || (await isComplete())) return;
    await Promise.all(page.map(reindex));
  }
}
