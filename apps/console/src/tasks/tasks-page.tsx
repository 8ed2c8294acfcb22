import type { TaskState } from '#core';
import type { PresentedTask } from '#admin';
import type { TaskStats } from '#tasks';
import { AsyncContent, EmptyState } from '../components/async-content.js';
import { PageHeader } from '../components/containers.js';
import { FilterInput, SegmentedControl } from '../components/inputs.js';
import { TaskStatus } from '../components/status.js';
import { Pager, Table, type Column } from '../components/table.js';
import { Identifier, Time } from '../components/text.js';
import { compactCount } from '../data/format.js';
import { usePage, useResource } from '../data/hooks.js';
import { linkTo, updateQuery, type Query } from '../data/route.js';
import { STATE_DISPLAY, type TaskList } from '../data/types.js';
import { TaskDetail } from './task-detail.js';

const columnsFor = (query: Query): Column<PresentedTask>[] => [
  {
    title: 'Task',
    layout: 'third',
    cell: ({ task_id, tool }) => (
      <a className="row-link clip" href={linkTo('tasks', task_id, query)}>
        <Identifier>{tool}</Identifier> <span className="name muted wide-only">{task_id.slice(0, 8)}</span>
      </a>
    ),
  },
  { title: 'State', layout: 'fit', cell: ({ state }) => <TaskStatus state={state} /> },
  { title: 'Detail', layout: 'third wide-only', cell: (task) => <TaskDetail {...task} /> },
  {
    title: 'Caller',
    layout: 'fifth wide-only',
    cell: ({ caller }) => <Identifier clip>{caller}</Identifier>,
  },
  { title: 'Via', layout: 'fit wide-only muted', cell: ({ shell }) => shell.toUpperCase() },
  { title: 'Changed', layout: 'numeric muted', cell: ({ changed_at }) => <Time at={changed_at} /> },
];

const TENANT_COLUMN: Column<PresentedTask> = {
  title: 'Tenant',
  layout: 'fifth wide-only',
  cell: ({ tenant }) => tenant && <Identifier clip>{tenant}</Identifier>,
};

export function TasksPage({ query, seesTenants }: { query: Query; seesTenants: boolean }) {
  const columns = columnsFor(query);
  if (seesTenants) columns.splice(3, 0, TENANT_COLUMN);
  const { state, tool, tenant, caller, cursor } = query;
  const page = usePage<TaskList>(
    'api/tasks',
    { state, tool, tenant, caller, cursor },
    2000,
    ({ tasks }) => tasks,
  );
  return (
    <>
      <PageHeader title="Tasks" description="Tasks on every process, the last to change first." />
      <StateFilter value={state ?? ''} />
      <div className="row">
        <FilterInput query={query} name="tool" label="Tool" placeholder="Tool, by its whole name" />
        {seesTenants && <FilterInput query={query} name="tenant" label="Tenant" placeholder="Tenant" />}
        <FilterInput
          query={query}
          name="caller"
          icon="person"
          label="Caller"
          placeholder="Caller, such as key:bot"
        />
      </div>
      <AsyncContent from={page}>
        {({ tasks, next_cursor }) => (
          <>
            {tasks.length > 0 ? (
              <div className="card">
                <Table label="Tasks" columns={columns} rows={tasks} keyOf={({ task_id }) => task_id} />
              </div>
            ) : (
              <NoTasks
                isFiltered={Boolean(state ?? tool ?? tenant ?? caller ?? cursor)}
                hasMore={Boolean(next_cursor)}
              />
            )}
            <Pager page="tasks" query={query} next={next_cursor} />
          </>
        )}
      </AsyncContent>
    </>
  );
}

function StateFilter({ value }: { value: string }) {
  const counts = useResource<TaskStats>('api/console/task-stats', 2000).data?.states;
  const option = (state: string, label: string, count?: number) =>
    [
      state,
      <>
        {label} {count !== undefined && <span className="muted">{compactCount(count)}</span>}
      </>,
    ] as const;
  const options = [
    option('', 'All', counts && Object.values(counts).reduce((sum, count) => sum + count)),
    ...Object.entries(STATE_DISPLAY).map(([state, { label }]) =>
      option(state, label, counts?.[state as TaskState]),
    ),
  ];
  return (
    <SegmentedControl
      label="State"
      options={options}
      value={value}
      onChange={(state) => updateQuery({ state })}
    />
  );
}

function NoTasks({ isFiltered, hasMore }: { isFiltered: boolean; hasMore: boolean }) {
  if (!isFiltered) {
    return (
      <EmptyState icon="tasks" title="No tasks yet">
        A call becomes a task when its tool is slow, asks a question or needs approval.
      </EmptyState>
    );
  }
  return (
    <EmptyState icon="search" title={hasMore ? 'No match so far' : 'No task matches'}>
      {hasMore
        ? 'A page looks through about 2,000 tasks. Go on to the next, or narrow it by state or caller.'
        : 'A name must be written in full. A caller who has a tenant is found only within it.'}
    </EmptyState>
  );
}
