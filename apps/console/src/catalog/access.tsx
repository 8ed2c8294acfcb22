import { useState } from 'react';
import type { ConsoleAnswers, Explanation, KeyHolder, NeededApprovals, RuleSummary } from '#admin';
import type { Json } from '#core';
import { AsyncContent } from '../components/async-content.js';
import { Card, DescriptionList } from '../components/containers.js';
import { Notice, Status } from '../components/status.js';
import { Identifier } from '../components/text.js';
import { usePolling } from '../data/hooks.js';
import { request } from '../data/request.js';
import type { Query } from '../data/route.js';
import type { Tone, Tool } from '../data/types.js';
import { useInput } from './use-trial.js';
import { ViewAs, viewAsQuery } from './view-as.js';

type Explained = ConsoleAnswers['explained'];
type Verdict = Explanation['shells'][number];

/** What happens to a call on one shell. An approval holds it on every shell, whichever the approval's rule is for. */
export function outcomeOn(
  { listed, allowed, dependsOnInput }: Verdict,
  { approvals, conditionalApprovals }: NeededApprovals,
): { label: string; tone: Tone } {
  if (!allowed) return { label: listed ? 'Refused' : 'Hidden', tone: listed ? 'bad' : 'plain' };
  if (dependsOnInput) return { label: 'Depends', tone: 'warn' };
  if (approvals.length > 0) return { label: 'Held', tone: 'warn' };
  return conditionalApprovals.length > 0
    ? { label: 'May be held', tone: 'warn' }
    : { label: 'Allowed', tone: 'good' };
}

/** Says why a caller may or may not make a call, as `tercet explain` does. */
export function AccessCard({ tool, query, seesTenants }: { tool: Tool; query: Query; seesTenants: boolean }) {
  const [formInput] = useInput(tool);
  // It is asked for, and lapses with the next edit, since checking an input runs the tool's own validators.
  const [checked, setChecked] = useState<{ input: Json | undefined }>();
  const hasInput = checked !== undefined && checked.input === formInput;
  const body = { ...viewAsQuery(query), tool: tool.name, input: hasInput ? (formInput ?? {}) : undefined };
  const explained = usePolling(
    `explain ${JSON.stringify(body)}`,
    (signal) => request<Explained>('api/console/explain', { body, signal, effect: 'read' }),
    15_000,
  );
  return (
    <Card title="Access" aside="Why, or why not?">
      <div className="padded stack">
        <div className="row">
          <ViewAs {...{ query, seesTenants }} suggestions={tool.callers} />
        </div>
        <label className="check">
          <input
            type="checkbox"
            checked={hasInput}
            onChange={({ target }) => setChecked(target.checked ? { input: formInput } : undefined)}
          />
          Decide for the input in the form. Nothing runs.
        </label>
        <AsyncContent from={explained}>
          {(answer) =>
            'problem' in answer ? (
              <Notice tone="warn">{answer.problem}</Notice>
            ) : (
              answer.explanations.map((each, index) => <Access key={index} explanation={each} />)
            )
          }
        </AsyncContent>
      </div>
    </Card>
  );
}

function Access({ explanation }: { explanation: Explanation & KeyHolder }) {
  const { caller, key, shells, rules, rateLimits, through, uses } = explanation;
  const listed = (names: readonly string[], separator = ', ') =>
    names.length > 0 && <Identifier>{names.join(separator)}</Identifier>;
  const approvers = [
    ...approversIn(explanation),
    ...uses.flatMap((used) => approversIn(used).map((who) => `for ${used.tool}: ${who}`)),
  ];
  return (
    <div className="access stack">
      <DescriptionList
        items={{
          Caller: <Identifier>{caller.id}</Identifier>,
          'With the key at': key && <Identifier>{key}</Identifier>,
          Tenant: caller.tenant && <Identifier>{caller.tenant}</Identifier>,
          Groups: listed(caller.groups),
          Scopes: listed(caller.scopes),
          Claims: Object.keys(caller.claims).length > 0 && (
            <Identifier>{JSON.stringify(caller.claims)}</Identifier>
          ),
          'Needs approval by': listed(approvers, ', and '),
          'Rate limit': listed(rateLimits),
          'Also through': listed(through),
          'Calls, but is refused': listed(uses.flatMap(({ tool, refused }) => (refused ? tool : []))),
        }}
      />
      <ul className="verdicts" aria-label="Verdicts">
        {shells.map((verdict) => {
          const { label, tone } = outcomeOn(verdict, explanation);
          return (
            <li key={verdict.shell}>
              <strong>{verdict.shell.toUpperCase()}</strong>
              <Status tone={tone}>{label}</Status>
              <span className="muted">{verdict.reason}</span>
            </li>
          );
        })}
      </ul>
      <Conditions rules={rules.filter(({ value }) => value !== undefined)} />
    </div>
  );
}

const CONDITION_TONES = { true: 'good', false: 'plain', unknown: 'warn', error: 'bad' } as const;

function Conditions({ rules }: { rules: readonly RuleSummary[] }) {
  if (rules.length === 0) return null;
  return (
    <ul className="verdicts" aria-label="Conditions">
      {rules.map(({ at, when = '', value = 'unknown', error }, index) => (
        <li key={index}>
          <strong>When</strong>
          <Status tone={CONDITION_TONES[`${value}`]}>
            {value === 'unknown' ? 'depends' : String(value)}
          </Status>
          <span>
            <Identifier>{when}</Identifier> <span className="muted">{error ? `${at}: ${error}` : at}</span>
          </span>
        </li>
      ))}
    </ul>
  );
}

function approversIn({ approvals, conditionalApprovals }: NeededApprovals): string[] {
  return [
    ...approvals.map((approvers) => approvers.join(' or ')),
    ...conditionalApprovals.map(({ approvers, when }) => `${approvers.join(' or ')} when ${when}`),
  ];
}
