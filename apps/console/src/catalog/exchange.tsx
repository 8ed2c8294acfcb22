import { useState } from 'react';
import { Code, JsonCode } from '../components/code.js';
import { Card, Disclosure } from '../components/containers.js';
import { SegmentedControl } from '../components/inputs.js';
import { Notice, Status, TaskStatus } from '../components/status.js';
import { duration } from '../data/format.js';
import { linkTo } from '../data/route.js';
import type { Trial } from '../data/types.js';
import { tryParseJson } from '../data/parse-json.js';
import { OwnTask } from './own-task.js';
import { outcomeOf } from './trial-outcome.js';

const TABS = [
  ['response', 'Response'],
  ['request', 'Request'],
  ['curl', 'curl'],
] as const;

const formatHeaders = (headers: object) =>
  Object.entries(headers)
    .map(([name, value]) => `${name}: ${String(value)}`)
    .join('\n');

interface ExchangeProps extends Trial {
  shell: string;
  onRunAgain: () => void;
}

/** How a trial call went, with its HTTP request and response. */
export function Exchange({ shell, request, response, curl, earlierTask, onRunAgain }: ExchangeProps) {
  const [tab, setTab] = useState<(typeof TABS)[number][0]>('response');
  const { label, tone, taskId } = outcomeOf(shell, response);
  const responseBody = <Body label="Response body" text={response.body} />;
  return (
    <Card
      title="Exchange"
      aside={<SegmentedControl label="Side" options={TABS} value={tab} onChange={setTab} />}
    >
      <div className="padded stack">
        <div className="row" role="status">
          <Status tone={tone}>{label}</Status>
          <span className="muted">
            HTTP {response.status} in {duration(response.ms)}
          </span>
          {taskId && <a href={linkTo('tasks', taskId)}>Follow the task</a>}
        </div>
        {earlierTask && (
          <Notice tone="busy">
            <div className="row">
              <span>
                This call was <a href={linkTo('tasks', earlierTask)}>made already</a>, and did not run again.
              </span>
              <button onClick={onRunAgain}>Run it again</button>
            </div>
          </Notice>
        )}
        {taskId && (
          <OwnTask id={taskId}>
            {(result) => (
              <>
                <TaskStatus state="completed" />
                <JsonCode label="Result" value={result} />
              </>
            )}
          </OwnTask>
        )}
        {tab === 'response' && (
          <>
            {taskId ? <Disclosure summary="First response">{responseBody}</Disclosure> : responseBody}
            <Disclosure summary="Headers">
              <Code label="Response headers" text={formatHeaders(response.headers)} />
            </Disclosure>
          </>
        )}
        {tab === 'request' && (
          <>
            <Code
              label="Request headers"
              text={`POST ${request.url}\n${formatHeaders({ authorization: 'Bearer (yours)', ...request.headers })}`}
            />
            <Body label="Request body" text={request.body} />
          </>
        )}
        {tab === 'curl' && (
          <>
            <Code label="curl" text={curl} />
            <p className="muted small">
              It holds no credential: set <code>TERCET_KEY</code> to a key or a token first. Each run is a new
              call.
            </p>
          </>
        )}
      </div>
    </Card>
  );
}

function Body({ label, text }: { label: string; text: string }) {
  const value = tryParseJson(text);
  return value === undefined ? <Code label={label} text={text} /> : <JsonCode label={label} value={value} />;
}
