import { useState } from 'react';
import type { Trial } from '../data/answers.js';
import { duration } from '../data/format.js';
import { linkTo } from '../data/route.js';
import { Status } from '../parts/badge.js';
import { Card } from '../parts/card.js';
import { Choice } from '../parts/choice.js';
import { Code, JsonCode } from '../parts/code.js';
import { Disclosure } from '../parts/disclosure.js';
import { outcomeOf, parsed } from './reading.js';

const SIDES = [
  ['response', 'Response'],
  ['request', 'Request'],
  ['curl', 'curl'],
] as const;

const lines = (headers: object) =>
  Object.entries(headers)
    .map(([name, value]) => `${name}: ${String(value)}`)
    .join('\n');

/** A trial as it went over the wire. */
export function Exchange({ request, response, curl }: Trial) {
  const [side, setSide] = useState<(typeof SIDES)[number][0]>('response');
  const { label, tone, taskId } = outcomeOf(response);
  return (
    <Card title="Exchange" aside={<Choice label="Side" options={SIDES} value={side} onChange={setSide} />}>
      <div className="padded stack">
        <div className="row">
          <Status tone={tone}>{label}</Status>
          <span className="muted">
            HTTP {response.status} in {duration(response.ms)}
          </span>
          {taskId && <a href={linkTo('tasks', taskId)}>Follow the task</a>}
        </div>
        {side === 'response' && (
          <>
            <Body label="Response body" text={response.body} />
            <Disclosure summary="Headers">
              <Code label="Response headers" text={lines(response.headers)} />
            </Disclosure>
          </>
        )}
        {side === 'request' && (
          <>
            <Code
              label="Request headers"
              text={`POST ${request.url}\n${lines({ authorization: 'Bearer (yours)', ...request.headers })}`}
            />
            <Body label="Request body" text={request.body} />
          </>
        )}
        {side === 'curl' && (
          <>
            <Code label="curl" text={curl} />
            <p className="muted small">
              It holds no credential: set <code>TERCET_KEY</code> to a key or a token first.
            </p>
          </>
        )}
      </div>
    </Card>
  );
}

function Body({ label, text }: { label: string; text: string }) {
  const value = parsed(text);
  return value === undefined ? <Code label={label} text={text} /> : <JsonCode label={label} value={value} />;
}
