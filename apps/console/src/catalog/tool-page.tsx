import type { Tool } from '../data/answers.js';
import { duration } from '../data/format.js';
import { withQuery, type Query } from '../data/route.js';
import { useResource } from '../data/use-resource.js';
import { Card } from '../parts/card.js';
import { JsonCode } from '../parts/code.js';
import { Disclosure } from '../parts/disclosure.js';
import { Facts } from '../parts/facts.js';
import { Heading } from '../parts/heading.js';
import { Loaded } from '../parts/loaded.js';
import { Name } from '../parts/name.js';
import { Access } from './access.js';
import { Traits } from './traits.js';
import { TryOut } from './try-out.js';
import { ViewAs, viewpointOf } from './view-as.js';

export function ToolPage({ name, query, self }: { name: string; query: Query; self: string }) {
  const path = `api/console/catalog/${name}`;
  const tool = useResource<Tool>(path, 15_000);
  const viewpoint = viewpointOf(query);
  return (
    <>
      <Heading title={name} under={{ label: 'Catalog', page: 'catalog', query: viewpoint }} />
      <Loaded from={tool}>
        {(data) => (
          <div className="halves">
            <div className="stack">
              <About tool={data} />
              <Card title="Access">
                <div className="padded stack">
                  <div className="row">
                    <ViewAs query={query} />
                  </div>
                  {viewpoint.as ? (
                    <AccessAs path={withQuery(path, viewpoint)} />
                  ) : (
                    <Access {...data.access} />
                  )}
                </div>
              </Card>
            </div>
            {data.kind === 'tool' && <TryOut tool={data} self={self} />}
          </div>
        )}
      </Loaded>
    </>
  );
}

function AccessAs({ path }: { path: string }) {
  return <Loaded from={useResource<Tool>(path, 15_000)}>{({ access }) => <Access {...access} />}</Loaded>;
}

function About({ tool }: { tool: Tool }) {
  const { description, timeout, attempts, concurrency, uses, inputSchema, outputSchema } = tool;
  const schemas = Object.entries({ 'Input schema': inputSchema, 'Output schema': outputSchema });
  return (
    <Card title="About" aside={<Traits {...tool} />}>
      <div className="padded stack">
        <p className="prose">{description}</p>
        <Facts
          of={{
            Timeout: duration(timeout),
            Attempts: attempts,
            'At once': concurrency,
            Uses: uses.length > 0 && <Name>{uses.join(', ')}</Name>,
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
