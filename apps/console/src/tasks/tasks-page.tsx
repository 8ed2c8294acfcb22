import type { TaskState } from '#core';
import type { PresentedTask } from '#host';
import type { Census } from '#tasks';
import { STATES, type TaskPage } from '../data/answers.js';
import { brief } from '../data/format.js';
import { linkTo, refine, withQuery, type Query } from '../data/route.js';
import { useResource } from '../data/use-resource.js';
import { TaskStatus } from '../parts/badge.js';
import { Choice } from '../parts/choice.js';
import { Empty } from '../parts/empty.js';
import { Filter } from '../parts/filter.js';
import { Heading } from '../parts/heading.js';
import { Loaded } from '../parts/loaded.js';
import { Name } from '../parts/name.js';
import { Pager } from '../parts/pager.js';
import { Table, type Column } from '../parts/table.js';
import { Time } from '../parts/time.js';
import { Standing } from './standing.js';

const COLUMNS: Column<PresentedTask>[] = [
  {
    title: 'Task',
    layout: 'third',
    cell: ({ task_id, tool }) => (
      <a className="whole clip" href={linkTo('tasks', task_id)}>
        <Name>{tool}</Name> <span className="name muted spare">{task_id.slice(0, 8)}</span>
      </a>
    ),
  },
  { title: 'State', layout: 'fit', cell: ({ state }) => <TaskStatus state={state} /> },
  { title: 'Detail', layout: 'third spare', cell: (task) => <Standing {...task} /> },
  { title: 'Caller', layout: 'fifth spare', cell: ({ caller }) => <Name clip>{caller}</Name> },
  { title: 'Via', layout: 'fit spare muted', cell: ({ shell }) => shell.toUpperCase() },
  { title: 'Changed', layout: 'figure muted', cell: ({ changed_at }) => <Time at={changed_at} /> },
];

export function TasksPage({ query }: { query: Query }) {
  const { state, tool, caller, cursor } = query;
  const page = useResource<TaskPage>(withQuery('api/tasks', { state, tool, caller, cursor }), 2000);
  return (
    <>
      <Heading title="Tasks" about="Everyone's tasks on every process, the last to change first." />
      <StateChoice value={state ?? ''} />
      <div className="row">
        <Filter query={query} name="tool" label="Tool" placeholder="Tool, by its whole name" />
        <Filter
          query={query}
          name="caller"
          icon="person"
          label="Caller"
          placeholder="Caller, such as key:bot"
        />
      </div>
      <Loaded from={page}>
        {({ tasks, next_cursor }) => (
          <>
            {tasks.length > 0 ? (
              <div className="card">
                <Table label="Tasks" columns={COLUMNS} rows={tasks} keyOf={({ task_id }) => task_id} />
              </div>
            ) : (
              <NoTasks
                isFiltered={Boolean(state ?? tool ?? caller ?? cursor)}
                hasMore={Boolean(next_cursor)}
              />
            )}
            <Pager page="tasks" query={query} next={next_cursor} />
          </>
        )}
      </Loaded>
    </>
  );
}

function StateChoice({ value }: { value: string }) {
  const counts = useResource<Census>('api/console/census', 2000).data?.states;
  const option = (state: string, label: string, count?: number) =>
    [
      state,
      <>
        {label} {count !== undefined && <span className="muted">{brief(count)}</span>}
      </>,
    ] as const;
  const options = [
    option('', 'All', counts && Object.values(counts).reduce((sum, count) => sum + count)),
    ...Object.entries(STATES).map(([state, { label }]) => option(state, label, counts?.[state as TaskState])),
  ];
  return <Choice label="State" options={options} value={value} onChange={(state) => refine({ state })} />;
}

function NoTasks({ isFiltered, hasMore }: { isFiltered: boolean; hasMore: boolean }) {
  if (!isFiltered) {
    return (
      <Empty icon="tasks" title="No tasks yet">
        A call becomes a task when its tool is slow, asks a question or needs approval.
      </Empty>
    );
  }
  return (
    <Empty icon="search" title={hasMore ? 'No match so far' : 'No task matches'}>
      {hasMore
        ? 'A page looks through about 2,000 tasks. Go on to the next, or narrow it by state or caller.'
        : 'A tool or a caller must be written in full.'}
    </Empty>
  );
}
