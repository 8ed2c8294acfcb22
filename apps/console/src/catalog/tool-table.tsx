import { Badge } from '../components/status.js';
import { Table, type Column } from '../components/table.js';
import { Identifier } from '../components/text.js';
import { linkTo, type Query } from '../data/route.js';
import type { Catalog } from '../data/types.js';
import { outcomeOn } from './access.js';
import { ToolBadges } from './tool-badges.js';

type Row = Catalog['tools'][number];

export function ToolTable({
  catalog: { tools, shells, viewers },
  query,
}: {
  catalog: Catalog;
  query: Query;
}) {
  const columns: Column<Row>[] = [
    {
      title: 'Tool',
      layout: 'half',
      cell: ({ name, title, summary }) => (
        <>
          <a className="row-link" href={linkTo('catalog', name, query)}>
            <Identifier clip>{name}</Identifier>
          </a>
          <p className="muted clip" dir="auto">
            {title ? `${title}: ${summary}` : summary}
          </p>
        </>
      ),
    },
    { title: 'Kind', layout: 'fit wide-only', cell: (tool) => <ToolBadges {...tool} /> },
    viewers.length > 0
      ? {
          title: 'What a call gets',
          layout: 'half',
          cell: ({ access }) =>
            access.map((each, index) => <Outcomes key={index} position={index + 1} access={each} />),
        }
      : { title: 'Who may reach it', cell: (tool) => <Rules {...{ tool, shells }} /> },
  ];
  return (
    <div className="card">
      <Table label="Tools" columns={columns} rows={tools} keyOf={({ name }) => name} />
    </div>
  );
}

/** What happens to one caller's call, with the shells on which it does. */
function Outcomes({ position, access }: { position: number; access: Row['access'][number] }) {
  const outcomes = access.shells.map((verdict) => ({ ...verdict, ...outcomeOn(verdict, access) }));
  const isDenied = !outcomes.some(({ allowed }) => allowed);
  const distinct = new Map(outcomes.map(({ label, tone }) => [label, tone]));
  const shellsWith = (label: string) =>
    outcomes.flatMap((each) => (each.label === label ? each.shell.toUpperCase() : [])).join(', ');
  return (
    <div className="grant">
      {access.key && (
        <span className="muted">
          Key {position}, at {access.key}
        </span>
      )}
      {[...distinct].map(([label, tone]) => (
        <Badge key={label} tone={tone}>
          {distinct.size > 1 ? `${label} on ${shellsWith(label)}` : label}
        </Badge>
      ))}
      {isDenied && <span className="muted clip">{outcomes[0]?.reason}</span>}
    </div>
  );
}

/** Each rule: the shells that it opens, and to whom. */
function Rules({ tool: { rules, otherRules }, shells }: { tool: Row; shells: readonly string[] }) {
  if (rules.length === 0) return <span className="muted">Nobody: no rule names it</span>;
  return (
    <>
      {rules.map(({ to, others, via, when, held }, index) => (
        <div key={index} className="grant">
          <span className="shells" role="img" aria-label={`On ${via.join(', ') || 'no shell'}`}>
            {shells.map((shell) => (
              <span key={shell} className={via.includes(shell) ? 'on' : undefined}>
                {shell}
              </span>
            ))}
          </span>
          <Identifier>{to.join(', ')}</Identifier>
          {others > 0 && <span className="muted">and {others} more</span>}
          {when && (
            <span className="muted">
              when <Identifier>{when}</Identifier>
            </span>
          )}
          {held && (
            <Badge tone="warn">{via.length < shells.length ? 'approval, on every shell' : 'approval'}</Badge>
          )}
        </div>
      ))}
      {otherRules > 0 && <p className="muted">and {otherRules} more</p>}
    </>
  );
}
