import type { Overview, Tone } from '../data/answers.js';
import { counted } from '../data/format.js';
import { Status } from '../parts/badge.js';
import { Card } from '../parts/card.js';
import { HEALTH } from './upstreams.js';

interface Node {
  readonly name: string;
  readonly tone: Tone;
  readonly detail: string;
}

export function Topology({ shells, members, census, tools, rules, store, upstreams }: Overview) {
  const running = (part: string) => members?.filter(({ parts }) => parts.includes(part)).length;
  const inward = shells.map((name): Node => {
    const gateways = running(name);
    const detail =
      gateways === undefined ? 'Unknown' : gateways ? counted(gateways, 'gateway') : 'Not running';
    return { name: name.toUpperCase(), tone: gateways ? 'good' : 'plain', detail };
  });
  const workers = running('worker');
  const outward: Node[] = [
    { name: `${store} store`, tone: census ? 'good' : 'bad', detail: census ? 'Up' : 'Down' },
    {
      name: 'Workers',
      tone: workers ? 'good' : 'warn',
      detail: census ? `${workers ?? 0} up · ${counted(census.states.running, 'task')} running` : 'Unknown',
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
        <Nodes label="Shells" nodes={inward} />
        <Links nodes={inward} />
        <div className="core">
          <strong>Core</strong>
          <span className="small">Guards → whitelist → invoker</span>
          <span className="muted small">
            {counted(tools, 'tool')}, {counted(rules, 'rule')}
          </span>
        </div>
        <Links nodes={outward} />
        <Nodes label="Store, workers and upstreams" nodes={outward} />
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
const ROW = 44;

/** Curves from each node to the core. The style sheet mirrors those on its right. */
function Links({ nodes }: { nodes: readonly Node[] }) {
  const height = nodes.length * ROW;
  return (
    <svg viewBox={`0 0 100 ${height}`} height={height} preserveAspectRatio="none" aria-hidden>
      {nodes.map(({ name, tone }, index) => {
        const y = (index + 0.5) * ROW;
        return <path key={name} className={tone} d={`M0 ${y}C55 ${y} 45 ${height / 2} 100 ${height / 2}`} />;
      })}
    </svg>
  );
}
