import { drain, resultOf, submission, submit } from '../task-calls.mjs';
import { anp } from '../traffic.mjs';
import { toolName } from '../workload.mjs';
import { fill } from './tasks.mjs';

const RARE = toolName(0);
/** More than a page. They are the oldest tasks, so a filter that scanned would come to them last. */
const RARE_TASKS = 60;

const get = (path, ...expect) => ({ path, expect });

/** Each sample is one request of each kind, as an operator makes them. */
export const taskSearch = {
  columns: {
    list: 'List ms',
    next: 'Next page ms',
    state: 'State ms',
    tool: 'Rare tool ms',
    both: 'Tool and caller ms',
    id: 'Id ms',
    log: '10,000 events ms',
    poll: 'Their poll ms',
    approvals: 'Approvals ms',
    stored: 'Tasks',
  },
  defaults: { rounds: 9 },

  async open(stage, { server, setup }, { stored }) {
    const limits = { ...setup.config.limits, taskEvents: 20_000 };
    const config = { ...setup.config, limits, admin: { operators: ['group:bench'] } };
    const { client, admin } = await server.start(stage, { ...setup, config });
    for (let made = 0; made < RARE_TASKS; made++)
      await submit(client, submission({ ...setup, called: RARE }));
    const { task_id: long } = await resultOf(client, anp('steps', {}, '"task_id"'));
    await drain(client);
    const ids = await fill(stage, client, setup, stored);

    const read = async (path) => JSON.parse((await admin.send(get(path))).text);
    const { next_cursor } = await read('/api/tasks');
    const { cursor } = await read(`/api/tasks/${long}`);
    const fullRarePage = ['"next_cursor"', `"completed":${RARE_TASKS},`];
    return async () => {
      const id = ids[Math.floor(Math.random() * ids.length)];
      const requests = {
        list: get('/api/tasks', '"next_cursor"'),
        next: get(`/api/tasks?cursor=${next_cursor}`, '"next_cursor"'),
        state: get('/api/tasks?state=failed', '"tasks":[]'),
        tool: get(`/api/tasks?tool=${RARE}`, ...fullRarePage),
        both: get(`/api/tasks?tool=${RARE}&caller=key:bench-0`, ...fullRarePage),
        id: get(`/api/tasks?id=${id.slice(0, 8)}`, id),
        log: get(`/api/tasks/${long}?after=0`, '"row 9999"'),
        poll: get(`/api/tasks/${long}?after=${cursor}`, '"log":[]'),
        approvals: get('/approvals?limit=20', '"approvals":[]'),
      };
      const sample = { stored };
      for (const [name, request] of Object.entries(requests)) {
        const started = performance.now();
        await admin.send(request);
        sample[name] = performance.now() - started;
      }
      return sample;
    };
  },
};
