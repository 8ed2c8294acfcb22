import type { Connect } from './client.js';
import { send } from './exchange.js';

export const rest: Connect = (target) => {
  const taskPath = (id: string) => `/api/tasks/${encodeURIComponent(id)}`;
  return {
    list: async () =>
      (await send<{ tools: { name: string }[] }>(target, '/api/tools')).tools.map(({ name }) => name),
    call: (tool, input) => send(target, `/api/tools/${encodeURIComponent(tool)}`, { body: input }),
    tasks: {
      get: (id) => send(target, taskPath(id)),
      cancel: (id) => send(target, `${taskPath(id)}/cancel`, { body: {} }),
      respond: (id, answers) => send(target, `${taskPath(id)}/respond`, { body: { answers } }),
    },
  };
};
