import { useState } from 'react';
import type { PresentedTask } from '#admin';
import { STATE_DISPLAY, type TaskWithLog } from '../data/types.js';
import { request } from '../data/request.js';
import { linkTo, type Query } from '../data/route.js';
import { ConfirmDialog } from '../components/confirm-dialog.js';

export function TaskActions({ task, query }: { task: TaskWithLog; query: Query }) {
  const [dialog, setDialog] = useState<'cancel' | 'retry'>();
  const path = `api/tasks/${task.task_id}`;
  const onClose = () => setDialog(undefined);
  const cancel = () => request(`${path}/cancel`, { body: {}, effect: 'idempotent' });

  async function retry(form: FormData) {
    const next = await request<PresentedTask>(`${path}/retry`, { body: { force: form.has('force') } });
    location.assign(linkTo('tasks', next.task_id, query));
  }

  return (
    <>
      {!STATE_DISPLAY[task.state].isFinal && <button onClick={() => setDialog('cancel')}>Cancel</button>}
      {task.retry.possible && <button onClick={() => setDialog('retry')}>Retry</button>}
      {dialog === 'cancel' && (
        <ConfirmDialog
          title="Cancel this task?"
          confirmLabel="Cancel the task"
          isDestructive
          onConfirm={cancel}
          onClose={onClose}
        >
          <p>
            {task.undo_of
              ? 'The steps that are not undone yet will stay as they are.'
              : 'The tool is told to stop. Of what it has done, only steps with an undo are undone.'}
          </p>
        </ConfirmDialog>
      )}
      {dialog === 'retry' && (
        <ConfirmDialog
          title="Retry this task?"
          confirmLabel="Retry the task"
          onConfirm={retry}
          onClose={onClose}
        >
          <p>
            {task.undo_of
              ? 'The undo goes on with the steps that are not undone yet.'
              : `A new task runs for the same caller, with the same input. ${task.retry.risk ?? 'It skips the steps that finished.'}`}
          </p>
          {task.retry.risk && (
            <label className="check">
              <input type="checkbox" name="force" required />I have checked the system that it acts on, and it
              is safe to go on.
            </label>
          )}
        </ConfirmDialog>
      )}
    </>
  );
}
