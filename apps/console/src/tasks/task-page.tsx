import type { PresentedTask } from '#admin';
import { OwnQuestions } from '../catalog/questions.js';
import { AsyncContent } from '../components/async-content.js';
import { JsonCode } from '../components/code.js';
import { Card, DescriptionList, PageHeader } from '../components/containers.js';
import { RENEW_LINKS_MS } from '../components/file-list.js';
import { Notice, TaskStatus } from '../components/status.js';
import { TaskLink } from '../components/task-link.js';
import { Identifier, Time } from '../components/text.js';
import { duration } from '../data/format.js';
import { usePolling } from '../data/hooks.js';
import { request } from '../data/request.js';
import { linkTo, type Query } from '../data/route.js';
import { STATE_DISPLAY, type TaskWithLog } from '../data/types.js';
import { Children, Files, UndoSteps } from './task-cards.js';
import { TaskActions } from './task-actions.js';
import { TaskDetail } from './task-detail.js';
import { ExceptionDetails, Timeline } from './timeline.js';

const isFinal = ({ state }: PresentedTask) => STATE_DISPLAY[state].isFinal ?? false;

function pollAfter(task?: TaskWithLog): number | false {
  if (!task) return 1000;
  const { undo, undo_of, children, retry, error, log, files } = task;
  // The undo is made a moment after the task has ended.
  const awaitsUndo =
    error && !undo && !undo_of && log.some((entry) => entry.type === 'step' && entry.undoable);
  const isOver = [task, undo ?? task, ...children].every(isFinal) && !retry.undoing && !awaitsUndo;
  return isOver ? files.length > 0 && RENEW_LINKS_MS : 1000;
}

/** A log only grows, so each poll asks for the entries that are new. */
async function loadTask(id: string, signal: AbortSignal, previous?: TaskWithLog): Promise<TaskWithLog> {
  const task = await request<TaskWithLog>(`api/tasks/${id}?after=${previous?.cursor ?? 0}`, { signal });
  if (!previous) return task;
  // A store that was rolled back has less of it.
  if (task.cursor < previous.cursor) return loadTask(id, signal);
  return { ...task, log: task.log.length > 0 ? [...previous.log, ...task.log] : previous.log };
}

export function TaskPage({ id, query }: { id: string; query: Query }) {
  const resource = usePolling<TaskWithLog>(`task ${id}`, (...args) => loadTask(id, ...args), pollAfter);
  const { data } = resource;
  return (
    <>
      <PageHeader
        title={data ? `${data.tool}${data.undo_of ? ' (undo)' : ''}` : 'Task'}
        parent={{ label: 'Tasks', page: 'tasks', query }}
        description={<Identifier>{id}</Identifier>}
      >
        {data && <TaskActions task={data} query={query} />}
      </PageHeader>
      <AsyncContent from={resource}>
        {(task) => (
          <>
            <Summary task={task} />
            <Failure task={task} />
            {task.lacks_worker && (
              <Notice tone="warn">
                No running worker has this tool{task.version && ` in version ${task.version}`}, so the task
                waits. Start one with <code>tercet serve worker</code>.
              </Notice>
            )}
            <StuckUndo {...(task.undo ?? task)} />
            <OwnQuestions task={task} />
            <div className="halves">
              <Timeline task={task} />
              <div className="stack">
                <Children task={task} />
                <UndoSteps task={task} />
                <Files task={task} />
                <Values task={task} />
              </div>
            </div>
          </>
        )}
      </AsyncContent>
    </>
  );
}

const lastState = ({ log }: TaskWithLog) => log.findLast((entry) => entry.type === 'state');

function Failure({ task }: { task: TaskWithLog }) {
  const { error, state, parent_id, retry } = task;
  if (!error || state === 'canceled') return null;
  const { exception } = lastState(task) ?? {};
  return (
    <Notice tone="bad">
      <div className="stack failure">
        {exception && <ExceptionDetails exception={exception} />}
        <p>
          {exception && 'The caller was told: '}
          <Identifier>{error.code}</Identifier> <bdi>{error.message}</bdi>
        </p>
        {state === 'failed' && parent_id && (
          <p>
            It is retried through the task that called it, <TaskLink id={parent_id} />.
          </p>
        )}
        {retry.undoing && (
          <p>
            It can be retried once the undo <TaskLink id={retry.undoing} /> has ended.
          </p>
        )}
      </div>
    </Notice>
  );
}

function StuckUndo({ waiting }: Pick<TaskWithLog, 'waiting'>) {
  return (
    waiting?.message && (
      <Notice tone="bad">
        The undo waits{waiting.for === 'operator' && ' for an operator'}. <bdi>{waiting.message}</bdi>
      </Notice>
    )
  );
}

function Summary({ task }: { task: TaskWithLog }) {
  const name = (text?: string) => text && <Identifier>{text}</Identifier>;
  const link = (id?: string) => id && <TaskLink id={id} />;
  const { retries } = task.retry;
  return (
    <div className="card padded stack">
      <DescriptionList
        items={{
          State: <TaskStatus state={task.state} />,
          'Canceled by': name(lastState(task)?.by),
          Caller: name(task.caller),
          'On behalf of': name(task.on_behalf_of),
          Tenant: name(task.tenant),
          Via: task.shell.toUpperCase(),
          Created: <Time at={task.created_at} />,
          Took: isFinal(task) && duration(Date.parse(task.changed_at) - Date.parse(task.created_at)),
          'In the step': name(task.open_steps?.join(', ')),
          'Called by': link(task.parent_id),
          'Undo of': link(task.undo_of),
          Undo: task.undo && (
            <>
              {link(task.undo.task_id)} <TaskStatus state={task.undo.state} />
            </>
          ),
          Version: task.version?.toString(),
          'Retry of': link(task.retry_of),
          Retries: retries.length > 0 && (
            <span className="row">
              {retries.map((id) => (
                <TaskLink key={id} id={id} />
              ))}
            </span>
          ),
          Request: name(task.request_id),
        }}
      />
      {!isFinal(task) && <TaskDetail {...task} />}
      {task.state === 'awaiting_approval' && (
        <a href={linkTo('approvals', task.task_id)}>Open it in Approvals</a>
      )}
    </div>
  );
}

function Values({ task }: { task: TaskWithLog }) {
  const [first] = task.log;
  const values = {
    Input: first?.type === 'call' ? first.input : undefined,
    Questions: task.questions,
    Result: lastState(task)?.result,
  };
  return Object.entries(values).map(
    ([title, value]) =>
      value !== undefined && (
        <Card key={title} title={title}>
          <div className="padded">
            <JsonCode label={title} value={value} />
          </div>
        </Card>
      ),
  );
}
