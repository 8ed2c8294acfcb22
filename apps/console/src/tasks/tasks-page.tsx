import { useState } from 'react';
import type { TaskState } from '#core';
import type { PresentedTask } from '#admin';
import { AsyncContent, EmptyState } from '../components/async-content.js';
import { PageHeader } from '../components/containers.js';
import { FilterInput, SegmentedControl } from '../components/inputs.js';
import { TaskStatus } from '../components/status.js';
import { ListingPage, Table, type Column } from '../components/table.js';
import { shortId } from '../components/task-link.js';
import { Identifier, Time } from '../components/text.js';
import { compactCount } from '../data/format.js';
import { usePage } from '../data/hooks.js';
import { linkTo, updateQuery, type Query } from '../data/route.js';
import { STATE_DISPLAY, type TaskList } from '../data/types.js';
import { BulkActions } from './bulk-actions.js';
import { TaskDetail } from './task-detail.js';

const columnsFor = (query: Query): Column<PresentedTask>[] => [
  { title: 'Task', layout: 'third', cell: (task) => <TaskCell {...{ task, query }} /> },
  { title: 'State', layout: 'fit task-state', cell: ({ state }) => <TaskStatus state={state} /> },
  { title: 'Detail', layout: 'third wide-only', cell: (task) => <TaskDetail {...task} /> },
  {
    title: 'Caller',
    layout: 'third wide-only',
    cell: ({ caller }) => <Identifier clip>{caller}</Identifier>,
  },
  { title: 'Via', layout: 'fit widest-only muted', cell: ({ shell }) => shell.toUpperCase() },
  { title: 'Changed', layout: 'numeric muted', cell: ({ changed_at }) => <Time at={changed_at} /> },
];

const TENANT_COLUMN: Column<PresentedTask> = {
  title: 'Tenant',
  layout: 'fifth widest-only',
  cell: ({ tenant }) => tenant && <Identifier clip>{tenant}</Identifier>,
};

/** On a phone it also holds the columns for which there is no room. */
function TaskCell({ task, query }: { task: PresentedTask; query: Query }) {
  const { task_id, tool, undo_of, caller, tenant } = task;
  return (
    <>
      <a className="row-link task-name" href={linkTo('tasks', task_id, query)}>
        <Identifier clip>{undo_of ? `${tool} (undo)` : tool}</Identifier>{' '}
        <span className="name muted">{shortId(task_id)}</span>
      </a>
      <div className="narrow-only muted">
        <Identifier clip>{tenant ? `${caller} in ${tenant}` : caller}</Identifier>
        <TaskDetail {...task} />
      </div>
    </>
  );
}

export function TasksPage({ query, seesTenants }: { query: Query; seesTenants: boolean }) {
  const columns = columnsFor(query);
  if (seesTenants) columns.splice(3, 0, TENANT_COLUMN);
  const { id, state, tool, tenant, caller, cursor } = query;
  const filter = { id, state, tool, tenant, caller };
  const page = usePage<TaskList>('api/tasks', { ...filter, cursor }, 2000, ({ tasks }) => tasks);
  return (
    <>
      <PageHeader title="Tasks" description="Tasks on every process, the last to change first." />
      <StateFilter value={state ?? ''} counts={page.data?.counts} />
      <div className="row">
        <FilterInput query={query} name="id" label="Task id" placeholder="Id, or its first 8 characters" />
        <FilterInput query={query} name="tool" label="Tool" placeholder="Tool, by its whole name" />
        {seesTenants && <FilterInput query={query} name="tenant" label="Tenant" />}
        <FilterInput
          query={query}
          name="caller"
          icon="person"
          label="Caller"
          placeholder="Caller, such as key:bot"
        />
        <BulkActions filter={filter} list={page.data} />
      </div>
      {page.error?.status === 400 ? (
        <EmptyState icon="search" title="No task can match">
          {page.error.message}
        </EmptyState>
      ) : (
        <AsyncContent from={page}>
          {({ tasks, next_cursor }) => (
            <ListingPage
              page="tasks"
              query={query}
              next={next_cursor}
              empty={tasks.length === 0 && <NoTasks filter={filter} />}
            >
              <div className="card">
                <Table label="Tasks" columns={columns} rows={tasks} keyOf={({ task_id }) => task_id} />
              </div>
            </ListingPage>
          )}
        </AsyncContent>
      )}
    </>
  );
}

function StateFilter({ value, counts }: { value: string; counts?: TaskList['counts'] }) {
  // While another filter loads, the old counts keep their room unseen, so that no option moves under the pointer.
  const [latest, setLatest] = useState(counts);
  if (counts && counts !== latest) setLatest(counts);
  const option = (state: string, label: string, count?: number) =>
    [
      state,
      <>
        {label}{' '}
        {count !== undefined && <span className={counts ? 'muted' : 'unseen'}>{compactCount(count)}</span>}
      </>,
    ] as const;
  const options = [
    option('', 'All', latest && Object.values(latest).reduce((sum, count) => sum + count)),
    ...Object.entries(STATE_DISPLAY).map(([state, { label }]) =>
      option(state, label, latest?.[state as TaskState]),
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

function NoTasks({ filter }: { filter: Query }) {
  if (!Object.values(filter).some(Boolean)) {
    return (
      <EmptyState icon="tasks" title="No tasks yet">
        A call becomes a task when its tool is slow, asks a question or needs approval.
      </EmptyState>
    );
  }
  return (
    <EmptyState icon="search" title="No task matches">
      {filter.id
        ? 'The other filters apply too. A finished task is kept for a limited time.'
        : 'A name must be written in full. A caller who has a tenant is found only within it.'}
    </EmptyState>
  );
}
