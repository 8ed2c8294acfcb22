import { Card } from '../components/containers.js';
import { Status } from '../components/status.js';
import { pluralize } from '../data/format.js';
import type { Overview, Tone } from '../data/types.js';
import { HEALTH } from './tables.js';

interface Node {
  readonly name: string;
  readonly tone: Tone;
  readonly detail: string;
}

export function Topology({ shells, processes, taskStats, tools, rules, store, upstreams }: Overview) {
  const running = (part: string) => processes?.filter(({ parts }) => parts.includes(part)).length;
  const shellNodes = shells.map((name): Node => {
    const gateways = running(name);
    const detail =
      gateways === undefined ? 'Unknown' : gateways ? pluralize(gateways, 'gateway') : 'Not running';
    return { name: name.toUpperCase(), tone: gateways ? 'good' : 'plain', detail };
  });
  const workers = running('worker');
  const backendNodes: Node[] = [
    { name: `${store} store`, tone: taskStats ? 'good' : 'bad', detail: taskStats ? 'Up' : 'Down' },
    {
      name: 'Workers',
      tone: workers ? 'good' : 'warn',
      // A task that sleeps or waits is in the state `running` too, and has no worker.
      detail: taskStats
        ? `${workers ?? 0} up · ${pluralize(taskStats.states.running, 'task')} under way`
        : 'Unknown',
    },
    ...upstreams.map(({ name, kind, state }) => ({
      name,
      tone: HEALTH[state].tone,
      detail: `${HEALTH[state].label} · ${kind === 'openapi' ? 'OpenAPI' : kind.toUpperCase()} upstream`,
    })),
  ];
  return (
    <Card title="Topology">
      <div className="topology">
        <Nodes label="Shells" nodes={shellNodes} />
        <Links nodes={shellNodes} />
        <div className="core">
          <strong>Core</strong>
          <span className="small">Guards → whitelist → limits</span>
          <span className="muted small">
            {pluralize(tools, 'tool')}, {pluralize(rules, 'rule')}
          </span>
        </div>
        <Links nodes={backendNodes} />
        <Nodes label="Store, workers and upstreams" nodes={backendNodes} />
      </div>
    </Card>
  );
}

function Nodes({ label, nodes }: { label: string; nodes: readonly Node[] }) {
  return (
    <ul aria-label={label}>
      {nodes.map(({ name, tone, detail }) => (
        <li key={name}>
          <Status tone={tone}>{name}</Status>
          <span className="muted small clip" title={detail}>
            {detail}
          </span>
        </li>
      ))}
    </ul>
  );
}

/** As in topology.css: a node's height and the gap below it. */
const ROW_HEIGHT = 44;

/** Curves from each node to the core. The style sheet mirrors those on its right. */
function Links({ nodes }: { nodes: readonly Node[] }) {
  const height = nodes.length * ROW_HEIGHT;
  return (
    <svg viewBox={`0 0 100 ${height}`} height={height} preserveAspectRatio="none" aria-hidden>
      {nodes.map(({ name, tone }, index) => {
        const y = (index + 0.5) * ROW_HEIGHT;
        return <path key={name} className={tone} d={`M0 ${y}C55 ${y} 45 ${height / 2} 100 ${height / 2}`} />;
      })}
    </svg>
  );
}
