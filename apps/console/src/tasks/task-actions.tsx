import { useState } from 'react';
import type { PresentedTask } from '#host';
import { STATES } from '../data/answers.js';
import { request } from '../data/request.js';
import { linkTo } from '../data/route.js';
import { Confirm } from '../parts/confirm.js';

/** Failures after which the server may refuse a retry, as the work may have been done. */
const CUT_OFF = ['outcome_unknown', 'timeout', 'crashed'];

export function TaskActions({ task, onChange }: { task: PresentedTask; onChange: () => void }) {
  const [asking, ask] = useState<'cancel' | 'retry'>();
  const path = `api/tasks/${task.task_id}`;
  const onClose = () => ask(undefined);
  const cancel = () => request(`${path}/cancel`, { body: {} }).then(onChange);

  async function retry(form: FormData) {
    const next = await request<PresentedTask>(`${path}/retry`, { body: { force: form.has('force') } });
    location.assign(linkTo('tasks', next.task_id));
  }

  return (
    <>
      {!STATES[task.state].isFinal && <button onClick={() => ask('cancel')}>Cancel</button>}
      {task.state === 'failed' && !task.parent_id && <button onClick={() => ask('retry')}>Retry</button>}
      {asking === 'cancel' && (
        <Confirm
          title="Cancel this task?"
          verb="Cancel the task"
          isDestructive
          act={cancel}
          onClose={onClose}
        >
          <p>The tool is told to stop. What it has already done is not undone.</p>
        </Confirm>
      )}
      {asking === 'retry' && (
        <Confirm title="Retry this task?" verb="Retry the task" act={retry} onClose={onClose}>
          <p>A new task runs for the same caller, with the same input. It skips the steps that finished.</p>
          {CUT_OFF.includes(task.error?.code ?? '') && (
            <label className="check">
              <input type="checkbox" name="force" />
              The task was cut off and may have taken effect. I have checked that it is safe to repeat.
            </label>
          )}
        </Confirm>
      )}
    </>
  );
}
