import { randomUUID } from 'node:crypto';
import { join } from 'node:path';

const BATCH = 500;

/** Opens the store of a stage's gateway in this process. */
export async function openStoreOf(stage) {
  const { openStore } = await import('#store');
  const location = stage.database ?? join(stage.folder, '.tercet/state.db');
  return stage.use(await openStore({ location, log: console }));
}

/** Stores copies of one task, which is several times faster than running as many. Gives the id of one in each batch. */
export async function storeCopies(store, id, count) {
  const { indexesOf, taskKey } = await import('../../../dist/libs/tasks/src/model/keys.js');
  const [{ value: task }, append] = await Promise.all([store.get(taskKey(id)), store.log(taskKey(id))]);
  const copy = () => {
    const value = { ...task, id: randomUUID(), changedAt: store.now() };
    const isFinished = task.state === 'completed';
    return { put: taskKey(value.id), revision: 0, value, append, indexes: indexesOf(value), isFinished };
  };
  const ids = [];
  for (let stored = 0; stored < count; stored += BATCH) {
    const batch = Array.from({ length: Math.min(BATCH, count - stored) }, copy);
    await store.commit(batch);
    ids.push(batch[0].value.id);
  }
  return ids;
}
