import { z } from 'zod';
import { boundedList, hasCode, isFinal, type Task } from 'tercet/shell';
import { resourceAt } from '../catalog/resources.js';
import { method, type Methods } from '../method.js';
import { META, MOST_SUBSCRIPTIONS } from '../protocol.js';
import { taskInFull } from '../results/tasks.js';
import type { Service } from '../service.js';
import { cancelable } from '../sessions/cancellation.js';
import { LISTS } from '../sessions/changes.js';
import type { Turn } from '../turn.js';
import { tasksOf } from './tasks.js';

const wanted = z.boolean().optional();

const filter = z.object({
  toolsListChanged: wanted,
  promptsListChanged: wanted,
  resourcesListChanged: wanted,
  resourceSubscriptions: boundedList(z.string(), MOST_SUBSCRIPTIONS).default([]),
  taskIds: boundedList(z.string(), 100).default([]),
});

/** How a 2026 client hears of changes. */
export function subscriptionMethods(service: Service): Methods {
  const listen = method({
    only: 'modern',
    params: z.object({ notifications: filter }),
    async answer({ notifications: asked }, turn) {
      const { gateway, signal } = turn;
      const lists = LISTS.filter((list) => asked[`${list}ListChanged`]);
      const uris = [...new Set(asked.resourceSubscriptions)].filter((uri) => resourceAt(gateway.view, uri));
      const tasks = await ownTasks(asked.taskIds, turn);

      const _meta = { [META.subscription]: turn.id };
      const notify = (name: string, params?: object) => turn.notify(name, { ...params, _meta });
      const followTask = async (first: Task) => {
        const { id, cursor } = first;
        const report = (task: Task) => notify('notifications/tasks', taskInFull(service, task, turn));
        report(first);
        if (isFinal(first.state)) return;
        let reported = cursor;
        for await (const event of gateway.tasks.watch(id, cursor, signal)) {
          if (event.cursor <= reported || (event.type !== 'state' && event.type !== 'progress')) continue;
          const task = await gateway.tasks.get(id);
          reported = task.cursor;
          report(task);
        }
      };

      turn.line.hold();
      notify('notifications/subscriptions/acknowledged', {
        notifications: {
          ...Object.fromEntries(lists.map((list) => [`${list}ListChanged`, true])),
          ...(uris.length > 0 && { resourceSubscriptions: uris }),
          ...(tasks.length > 0 && { taskIds: tasks.map(({ id }) => id) }),
        },
      });
      const hasChanges = lists.length + uris.length > 0;
      await Promise.all([
        hasChanges ? service.changes.follow({ gateway, lists, uris: () => uris, notify }, signal) : undefined,
        ...tasks.map(followTask),
      ]);
      return { _meta };
    },
  });
  return { 'subscriptions/listen': cancelable(service, listen) };
}

async function ownTasks(ids: readonly string[], turn: Turn): Promise<Task[]> {
  const skipUnknown = (error: unknown) => {
    if (hasCode(error, 'unknown_task')) return [];
    throw error;
  };
  return (await Promise.all([...new Set(ids)].map((id) => tasksOf(turn).get(id).catch(skipUnknown)))).flat();
}
