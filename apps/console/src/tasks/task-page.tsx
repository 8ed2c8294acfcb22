import { STATES, type LoggedTask } from '../data/answers.js';
import { duration } from '../data/format.js';
import { linkTo } from '../data/route.js';
import { useResource } from '../data/use-resource.js';
import { TaskStatus } from '../parts/badge.js';
import { Card } from '../parts/card.js';
import { JsonCode } from '../parts/code.js';
import { Facts } from '../parts/facts.js';
import { Heading } from '../parts/heading.js';
import { Loaded } from '../parts/loaded.js';
import { Name } from '../parts/name.js';
import { Notice } from '../parts/notice.js';
import { Time } from '../parts/time.js';
import { Standing } from './standing.js';
import { TaskActions } from './task-actions.js';
import { Timeline } from './timeline.js';

const isFinal = ({ state }: LoggedTask) => STATES[state].isFinal ?? false;

export function TaskPage({ id }: { id: string }) {
  const resource = useResource(`api/tasks/${id}`, 1000, isFinal);
  const { data, reload } = resource;
  return (
    <>
      <Heading
        title={data?.tool ?? 'Task'}
        under={{ label: 'Tasks', page: 'tasks' }}
        about={<Name>{id}</Name>}
      >
        {data && <TaskActions task={data} onChange={reload} />}
      </Heading>
      <Loaded from={resource}>
        {(task) => (
          <>
            <Summary task={task} />
            {task.error && task.state !== 'canceled' && (
              <Notice tone="bad">
                <Name>{task.error.code}</Name> <bdi>{task.error.message}</bdi>
              </Notice>
            )}
            <div className="halves">
              <Timeline log={task.log} />
              <Values task={task} />
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}

function Summary({ task }: { task: LoggedTask }) {
  const other = (id?: string) =>
    id && (
      <a className="name" href={linkTo('tasks', id)}>
        {id.slice(0, 8)}
      </a>
    );
  return (
    <div className="card padded stack">
      <Facts
        of={{
          State: <TaskStatus state={task.state} />,
          Caller: <Name>{task.caller}</Name>,
          Via: task.shell.toUpperCase(),
          Created: <Time at={task.created_at} />,
          Took: isFinal(task) && duration(Date.parse(task.changed_at) - Date.parse(task.created_at)),
          'In the step': task.open_steps && <Name>{task.open_steps.join(', ')}</Name>,
          'Called by': other(task.parent_id),
          'Retry of': other(task.retry_of),
          Request: <Name>{task.request_id}</Name>,
        }}
      />
      {task.state === 'running' && task.progress && <Standing {...task} />}
    </div>
  );
}

function Values({ task: { log, questions } }: { task: LoggedTask }) {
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
