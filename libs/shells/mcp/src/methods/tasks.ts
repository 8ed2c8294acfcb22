import { z } from 'zod';
import { hasCode, jsonObject, type CallerTasks } from 'tercet/shell';
import { answersIn } from '../calls/questions.js';
import { method, type Methods } from '../method.js';
import { inputKeyIn, needsTasksExtension, taskInFull } from '../results/tasks.js';
import type { Service } from '../service.js';
import type { Turn } from '../turn.js';

const params = z.object({ taskId: z.string() });

export function tasksOf(turn: Turn): CallerTasks {
  if (turn.hasTasksExtension) return turn.gateway.tasks;
  throw needsTasksExtension('This request');
}

/** Updates and cancellations are only acknowledged, so one that comes too late is no error. */
function unlessTooLate(error: unknown): void {
  if (!hasCode(error, 'wrong_state')) throw error;
}

export function taskMethods(service: Service): Methods {
  return {
    'tasks/get': method({
      only: 'modern',
      params,
      answer: async ({ taskId }, turn) => ({ ...taskInFull(service, await tasksOf(turn).get(taskId), turn) }),
    }),

    'tasks/update': method({
      only: 'modern',
      params: params.extend({ inputResponses: jsonObject }),
      async answer({ taskId, inputResponses }, turn) {
        const tasks = tasksOf(turn);
        const task = await tasks.get(taskId);
        const answers = answersIn(inputResponses, task.questions ?? {}, inputKeyIn(task));
        if (answers) await tasks.respond(taskId, answers).catch(unlessTooLate);
        return {};
      },
    }),

    'tasks/cancel': method({
      only: 'modern',
      params,
      async answer({ taskId }, turn) {
        await tasksOf(turn).cancel(taskId).catch(unlessTooLate);
        return {};
      },
    }),
  };
}
