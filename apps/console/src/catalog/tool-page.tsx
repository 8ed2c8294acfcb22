import { AsyncContent } from '../components/async-content.js';
import { JsonCode } from '../components/code.js';
import { Card, DescriptionList, Disclosure, PageHeader } from '../components/containers.js';
import { Status } from '../components/status.js';
import { Identifier } from '../components/text.js';
import { duration } from '../data/format.js';
import { useResource } from '../data/hooks.js';
import { withQuery, type Query } from '../data/route.js';
import type { Tool } from '../data/types.js';
import { ToolBadges } from './tool-badges.js';
import { TryOut } from './try-out.js';
import { ViewAs, viewAsQuery } from './view-as.js';

interface ToolPageProps {
  name: string;
  query: Query;
  callerId: string;
  seesTenants: boolean;
}

export function ToolPage({ name, query, callerId, seesTenants }: ToolPageProps) {
  const path = `api/console/catalog/${name}`;
  const tool = useResource<Tool>(path, 15_000);
  const viewAs = viewAsQuery(query);
  return (
    <>
      <PageHeader title={name} parent={{ label: 'Catalog', page: 'catalog', query }} />
      <AsyncContent from={tool}>
        {(data) => (
          <div className="halves">
            <div className="stack">
              <About tool={data} />
              <Card title="Access">
                <div className="padded stack">
                  <div className="row">
                    <ViewAs {...{ query, seesTenants }} />
                  </div>
                  {viewAs.as ? <AccessAs path={withQuery(path, viewAs)} /> : <Access {...data.access} />}
                </div>
              </Card>
            </div>
            {data.kind === 'tool' && <TryOut tool={data} callerId={callerId} />}
          </div>
        )}
      </AsyncContent>
    </>
  );
}

function AccessAs({ path }: { path: string }) {
  return (
    <AsyncContent from={useResource<Tool>(path, 15_000)}>
      {({ access }) => <Access {...access} />}
    </AsyncContent>
  );
}

function About({ tool }: { tool: Tool }) {
  const { description, timeout, attempts, concurrency, uses, inputSchema, outputSchema } = tool;
  const schemas = Object.entries({ 'Input schema': inputSchema, 'Output schema': outputSchema });
  return (
    <Card title="About" aside={<ToolBadges {...tool} />}>
      <div className="padded stack">
        <p className="prose">{description}</p>
        <DescriptionList
          items={{
            Timeout: duration(timeout),
            Attempts: attempts,
            'At once': concurrency,
            Uses: uses.length > 0 && <Identifier>{uses.join(', ')}</Identifier>,
          }}
        />
        <div>
          {schemas.map(
            ([label, schema]) =>
              schema && (
                <Disclosure key={label} summary={label}>
                  <JsonCode label={label} value={schema} />
                </Disclosure>
              ),
          )}
        </div>
      </div>
    </Card>
  );
}

/** Whether the whitelist admits one caller on each shell, and why. */
function Access(access: Tool['access']) {
  const { caller, shells, rules, rateLimits, through, uses } = access;
  const listed = (names: readonly string[], separator: string) =>
    names.length > 0 && <Identifier>{names.join(separator)}</Identifier>;
  return (
    <>
      <DescriptionList
        items={{
          Caller: <Identifier>{caller.id}</Identifier>,
          Groups: listed(caller.groups, ', '),
          Scopes: listed(caller.scopes, ', '),
          Conditions: listed(
            rules.flatMap(({ matches, when, error }) =>
              when && matches.length > 0 ? `${when}${error ? ` (${error})` : ''}` : [],
            ),
            '; ',
          ),
          'Needs approval by': listed(
            [
              ...approversIn(access),
              ...uses.flatMap((used) => approversIn(used).map((who) => `for ${used.tool}: ${who}`)),
            ],
            ', and ',
          ),
          'Rate limit': listed(rateLimits, ', '),
          'Also through': listed(through, ', '),
        }}
      />
      <ul className="verdicts" aria-label="Verdicts">
        {shells.map((verdict) => (
          <li key={verdict.shell}>
            <strong>{verdict.shell.toUpperCase()}</strong>
            <VerdictStatus {...verdict} />
            <span className="muted">{verdict.reason}</span>
          </li>
        ))}
      </ul>
    </>
  );
}

function approversIn(needed: Pick<Tool['access'], 'approvals' | 'conditionalApprovals'>): string[] {
  return [
    ...needed.approvals.map((approvers) => approvers.join(' or ')),
    ...needed.conditionalApprovals.map(({ approvers, when }) => `${approvers.join(' or ')} when ${when}`),
  ];
}

function VerdictStatus({ listed, allowed, dependsOnInput }: Tool['access']['shells'][number]) {
  if (dependsOnInput) return <Status tone="warn">Depends</Status>;
  if (allowed) return <Status tone="good">Allowed</Status>;
  return <Status tone="plain">{listed ? 'Refused' : 'Hidden'}</Status>;
}
