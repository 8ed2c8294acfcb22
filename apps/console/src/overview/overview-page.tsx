import type { Overview } from '../data/answers.js';
import { brief, count, counted, duration } from '../data/format.js';
import { useResource } from '../data/use-resource.js';
import { Heading } from '../parts/heading.js';
import { Loaded } from '../parts/loaded.js';
import { Notice } from '../parts/notice.js';
import { Busiest } from './busiest.js';
import { Chart } from './chart.js';
import { Processes } from './processes.js';
import { Topology } from './topology.js';
import { Upstreams } from './upstreams.js';

export function OverviewPage() {
  const overview = useResource<Overview>('api/console/overview', 2500);
  const process = overview.data?.process;
  return (
    <>
      <Heading
        title="Overview"
        about={
          process &&
          `Calls are those of this process, ${process.host} (pid ${process.pid}). Tasks are everyone's.`
        }
      />
      <Loaded from={overview}>
        {(data) => (
          <>
            <Warnings {...data} />
            <Charts {...data} />
            <Topology {...data} />
            <div className="halves">
              <Busiest tools={data.busiest} />
              <div className="stack">
                <Processes members={data.members} />
                <Upstreams {...data} />
              </div>
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}

function Warnings({ census, members }: Overview) {
  if (!census || !members)
    return (
      <Notice tone="bad">The store does not answer. Tasks can be neither made nor read until it does.</Notice>
    );
  if (members.some(({ parts }) => parts.includes('worker'))) return null;
  return (
    <Notice tone="warn">
      No worker is running, so queued tasks wait. Start one with <code>tercet serve worker</code>.
    </Notice>
  );
}

const perSecond = (rate: number) => `${brief(rate)}/s`;

function Charts({ points, total, census }: Overview) {
  const own = { points, scope: 'This process' };
  const waited = census?.states.queued
    ? `Oldest has waited ${duration(census.oldestQueuedMs)}`
    : 'Nothing waits';
  return (
    <div className="charts">
      <Chart {...own} title="Calls" of="calls" tone="busy" format={perSecond}>
        {count(total.calls)} since the start
      </Chart>
      <Chart {...own} title="Errors" of="errors" tone="bad" format={perSecond}>
        {count(total.errors)} in {counted(total.calls, 'call')}
      </Chart>
      <Chart {...own} title="Mean latency" of="meanMs" tone="good" format={duration}>
        {total.calls > 0 ? `${duration(total.totalMs / total.calls)} since the start` : 'No call yet'}
      </Chart>
      <Chart
        points={points}
        scope="All processes"
        title="Queued"
        of="queued"
        current={census?.states.queued}
        tone="warn"
        format={brief}
      >
        {census ? waited : 'Unknown'}
      </Chart>
    </div>
  );
}
