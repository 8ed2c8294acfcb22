import { Card } from '../components/containers.js';
import { FileList } from '../components/file-list.js';
import { Status, TaskStatus } from '../components/status.js';
import { ShowMore } from '../components/table.js';
import { TaskLink } from '../components/task-link.js';
import { Identifier } from '../components/text.js';
import { count } from '../data/format.js';
import { STATE_DISPLAY, type TaskWithLog } from '../data/types.js';
import { TaskDetail } from './task-detail.js';
import { UNDO_PREFIX } from './timeline-entries.js';

export function Children({ task: { children, child_count } }: { task: TaskWithLog }) {
  if (child_count === 0) return null;
  const isCut = child_count > children.length;
  return (
    <Card
      title="Called tasks"
      aside={isCut && `${children.length} of ${count(child_count)}, unfinished ones first`}
    >
      <ul className="task-parts">
        {children.map((child) => (
          <li key={child.task_id}>
            <div>
              <Identifier>{child.tool}</Identifier> <TaskLink id={child.task_id} />
              <TaskDetail {...child} />
            </div>
            <TaskStatus state={child.state} />
          </li>
        ))}
      </ul>
    </Card>
  );
}

/** The steps that have an undo, in the order in which they are undone. */
export function UndoSteps({ task }: { task: TaskWithLog }) {
  const steps = task.log.filter((entry) => entry.type === 'step');
  const undoable = steps.filter(({ undoable }) => undoable).reverse();
  if (undoable.length === 0 || task.state === 'completed') return null;

  const done = new Set(steps.filter(({ error }) => !error).map(({ name }) => name));
  const undo = task.undo_of ? task : task.undo;
  function statusOf(step: string) {
    if (done.has(UNDO_PREFIX + step)) return <Status tone="good">Undone</Status>;
    if (!undo && !task.error) return <Status tone="plain">If the task fails</Status>;
    const isGivenUp = undo && STATE_DISPLAY[undo.state].isFinal;
    return <Status tone={isGivenUp ? 'bad' : 'warn'}>{isGivenUp ? 'Not undone' : 'Not undone yet'}</Status>;
  }
  return (
    <Card title="Undo steps" aside="Last first">
      <ShowMore all={undoable}>
        {(shown) => (
          <ul className="task-parts">
            {shown.map(({ name }, index) => (
              <li key={index}>
                <Identifier>{name}</Identifier>
                {statusOf(name)}
              </li>
            ))}
          </ul>
        )}
      </ShowMore>
    </Card>
  );
}

export function Files({ task: { files } }: { task: TaskWithLog }) {
  if (files.length === 0) return null;
  const isWithheld = files.some(({ url }) => !url);
  return (
    <Card title="Files" aside={isWithheld && 'No links, since the task has sensitive fields'}>
      <FileList files={files} />
    </Card>
  );
}
