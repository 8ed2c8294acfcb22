import type { ConsoleAnswers } from '#admin';
import { AsyncContent, EmptyState } from '../components/async-content.js';
import { JsonCode } from '../components/code.js';
import { Card, DescriptionList, Disclosure, PageHeader } from '../components/containers.js';
import { Identifier } from '../components/text.js';
import { duration } from '../data/format.js';
import { useResource } from '../data/hooks.js';
import type { Query } from '../data/route.js';
import type { Tool } from '../data/types.js';
import { AccessCard } from './access.js';
import { ToolBadges } from './tool-badges.js';
import { TryOut } from './try-out.js';

interface ToolPageProps {
  name: string;
  query: Query;
  callerId: string;
  seesTenants: boolean;
}

export function ToolPage({ name, query, callerId, seesTenants }: ToolPageProps) {
  // Often enough for the form to follow a schema that is being edited under `tercet dev`.
  const described = useResource<ConsoleAnswers['tool']>(`api/console/catalog/${name}`, 3000);
  return (
    <>
      <PageHeader title={name} parent={{ label: 'Catalog', page: 'catalog', query }} />
      <AsyncContent from={described}>
        {(tool) =>
          'problem' in tool ? (
            <EmptyState icon="catalog" title="Not in the catalog">
              {tool.problem}
            </EmptyState>
          ) : (
            <div className="halves">
              <div className="stack">
                <About tool={tool} />
                <AccessCard {...{ tool, query, seesTenants }} />
              </div>
              <TryOut {...{ tool, callerId }} />
            </div>
          )
        }
      </AsyncContent>
    </>
  );
}

function About({ tool }: { tool: Tool }) {
  const { title, description, mounted, timeout, attempts, concurrency, uses, inputSchema, outputSchema } =
    tool;
  const schemas = Object.entries({ 'Input schema': inputSchema, 'Output schema': outputSchema });
  return (
    <Card title="About" aside={<ToolBadges {...tool} />}>
      <div className="padded stack">
        {title && <strong dir="auto">{title}</strong>}
        <p className="prose" dir="auto">
          {description}
        </p>
        <DescriptionList
          items={{
            Upstream: mounted && <Identifier>{mounted.upstream}</Identifier>,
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
