import { AsyncContent } from '../components/async-content.js';
import { PageHeader } from '../components/containers.js';
import { Notice } from '../components/status.js';
import { compactCount, count, duration, pluralize, timeOfDay } from '../data/format.js';
import { useResource } from '../data/hooks.js';
import type { Overview } from '../data/types.js';
import { Chart } from './chart.js';
import { Processes, Tools, Upstreams } from './tables.js';
import { Topology } from './topology.js';

export function OverviewPage() {
  const overview = useResource<Overview>('api/console/overview', 2500);
  const since = overview.data?.since;
  return (
    <>
      <PageHeader
        title="Overview"
        description={since && `All gateways and workers together, since ${timeOfDay(since).slice(0, 5)}.`}
      />
      <AsyncContent from={overview}>
        {(data) => (
          <>
            <Warnings {...data} />
            <Charts {...data} />
            <Topology {...data} />
            <div className="halves">
              <Tools {...data} />
              <div className="stack">
                <Processes processes={data.processes} />
                <Upstreams {...data} />
              </div>
            </div>
          </>
        )}
      </AsyncContent>
    </>
  );
}

function Warnings({ taskStats, processes, isOwnOnly }: Overview) {
  if (!taskStats || !processes || isOwnOnly) {
    return (
      <Notice tone="bad">
        The store does not answer. Tasks can be neither made nor read until it does.
        {isOwnOnly &&
          ' These figures are partial: they have only the calls of the process that serves this page.'}
      </Notice>
    );
  }
  const silent = processes.filter(({ isSilent }) => isSilent).length;
  return (
    <>
      {silent > 0 && (
        <Notice tone="warn">
          These figures are partial: they lack the latest calls of {silent} of {processes.length} processes. A
          process does not report while it is stuck or cannot write to the store, or if it is of an older
          release.
        </Notice>
      )}
      {!processes.some(({ parts }) => parts.includes('worker')) && (
        <Notice tone="warn">
          No worker is running, so queued tasks wait. Start one with <code>tercet serve worker</code>.
        </Notice>
      )}
    </>
  );
}

const perSecond = (rate: number) => `${compactCount(rate)}/s`;

/** With spaces at which no line breaks. */
const percentile = (name: string, ms: number) => `${name} ${duration(ms)}`.replaceAll(' ', '\u00a0');

function Charts({ points, total, taskStats }: Overview) {
  const { calls, errors, p50 = 0, p95, p99 = 0 } = total;
  const waited = taskStats?.states.queued
    ? `Oldest has waited ${duration(taskStats.oldestQueuedMs)}`
    : 'Nothing waits';
  return (
    <div className="charts">
      <Chart points={points} title="Calls" metric="calls" tone="busy" format={perSecond}>
        {count(calls)} in all
      </Chart>
      <Chart points={points} title="Errors" metric="errors" tone="bad" format={perSecond}>
        {count(errors)} in {pluralize(calls, 'call')}
      </Chart>
      <Chart points={points} title="Run time, p95" metric="p95" current={p95} tone="good" format={duration}>
        {p95 === undefined ? 'Nothing has run' : `${percentile('p50', p50)} · ${percentile('p99', p99)}`}
      </Chart>
      <Chart
        points={points}
        title="Queued"
        metric="queued"
        current={taskStats?.states.queued}
        tone="warn"
        format={compactCount}
      >
        {taskStats ? waited : 'Unknown'}
      </Chart>
    </div>
  );
}
