import { OwnQuestions } from '../catalog/questions.js';
import { AsyncContent } from '../components/async-content.js';
import { JsonCode } from '../components/code.js';
import { Card, DescriptionList, PageHeader } from '../components/containers.js';
import { Notice, TaskStatus } from '../components/status.js';
import { Identifier, Time } from '../components/text.js';
import { duration } from '../data/format.js';
import { useResource } from '../data/hooks.js';
import { linkTo, type Query } from '../data/route.js';
import { STATE_DISPLAY, type TaskWithLog } from '../data/types.js';
import { TaskActions } from './task-actions.js';
import { TaskDetail } from './task-detail.js';
import { Timeline } from './timeline.js';

const isFinal = ({ state }: Pick<TaskWithLog, 'state'>) => STATE_DISPLAY[state].isFinal ?? false;
const isOver = (task: TaskWithLog) => isFinal(task) && isFinal(task.undo ?? task);

export function TaskPage({ id, query }: { id: string; query: Query }) {
  const resource = useResource(`api/tasks/${id}`, 1000, isOver);
  const { data } = resource;
  return (
    <>
      <PageHeader
        title={data?.tool ?? 'Task'}
        parent={{ label: 'Tasks', page: 'tasks', query }}
        description={<Identifier>{id}</Identifier>}
      >
        {data && <TaskActions task={data} />}
      </PageHeader>
      <AsyncContent from={resource}>
        {(task) => (
          <>
            <Summary task={task} />
            {task.error && task.state !== 'canceled' && (
              <Notice tone="bad">
                <Identifier>{task.error.code}</Identifier> <bdi>{task.error.message}</bdi>
              </Notice>
            )}
            <StuckUndo {...(task.undo ?? task)} />
            <OwnQuestions task={task} />
            <div className="halves">
              <Timeline log={task.log} />
              <Values task={task} />
            </div>
          </>
        )}
      </AsyncContent>
    </>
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
  const taskLink = (id?: string) =>
    id && (
      <a className="name" href={linkTo('tasks', id)}>
        {id.slice(0, 8)}
      </a>
    );
  return (
    <div className="card padded stack">
      <DescriptionList
        items={{
          State: <TaskStatus state={task.state} />,
          Caller: <Identifier>{task.caller}</Identifier>,
          Tenant: task.tenant && <Identifier>{task.tenant}</Identifier>,
          Via: task.shell.toUpperCase(),
          Created: <Time at={task.created_at} />,
          Took: isFinal(task) && duration(Date.parse(task.changed_at) - Date.parse(task.created_at)),
          'In the step': task.open_steps && <Identifier>{task.open_steps.join(', ')}</Identifier>,
          'Called by': taskLink(task.parent_id),
          'Undo of': taskLink(task.undo_of),
          Undo: task.undo && (
            <>
              {taskLink(task.undo.task_id)} <TaskStatus state={task.undo.state} />
            </>
          ),
          Version: task.version?.toString(),
          'Retry of': taskLink(task.retry_of),
          'Last retry': taskLink(task.retry.retries.at(-1)),
          Request: <Identifier>{task.request_id}</Identifier>,
        }}
      />
      {task.state === 'running' && (task.waiting ?? task.progress) && <TaskDetail {...task} />}
    </div>
  );
}

function Values({ task: { log, questions } }: { task: TaskWithLog }) {
  const [first, last] = [log[0], log.at(-1)];
  const values = {
    Input: first?.type === 'call' ? first.input : undefined,
    Questions: questions,
    Result: last?.type === 'state' ? last.result : undefined,
  };
  return (
    <div className="stack">
      {Object.entries(values).map(
        ([title, value]) =>
          value !== undefined && (
            <Card key={title} title={title}>
              <div className="padded">
                <JsonCode label={title} value={value} />
              </div>
            </Card>
          ),
      )}
    </div>
  );
}
