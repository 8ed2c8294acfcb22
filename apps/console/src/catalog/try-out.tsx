import { useEffect, useRef, type SubmitEvent } from 'react';
import type { Json } from '#core';
import { Card } from '../components/containers.js';
import { SegmentedControl } from '../components/inputs.js';
import { Notice } from '../components/status.js';
import { Identifier } from '../components/text.js';
import { useKeptState } from '../data/kept-state.js';
import { parseJson } from '../data/parse-json.js';
import type { Tool } from '../data/types.js';
import { Exchange } from './exchange.js';
import { JsonInput } from './form/controls.js';
import { isObject } from './form/field-type.js';
import { SchemaFields } from './form/fields.js';
import { useInput, useTrial } from './use-trial.js';

const SHELLS = ['mcp', 'a2a', 'anp', 'rest'];

const EDITORS = [
  ['form', 'Form'],
  ['json', 'JSON'],
] as const;

const VERBS = { tool: 'Call', resource: 'Read', prompt: 'Get' };

export function TryOut({ tool, callerId }: { tool: Tool; callerId: string }) {
  const shells = SHELLS.filter((name) => tool.shells.includes(name));
  const firstOwn = shells.find((name) => tool.own.includes(name));
  const [shell, setShell] = useKeptState(`shell ${tool.name}`, firstOwn ?? 'mcp');
  const [chosenEditor, setEditor] = useKeptState<'form' | 'json'>(`editor ${tool.name}`, 'form');
  const [input, setInput] = useInput(tool);
  const editor = input === undefined || isObject(input) ? chosenEditor : 'json';
  const { attempt, isBusy, call } = useTrial(tool);

  // Below a long form, the answer would arrive out of sight.
  const answer = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (isBusy)
      return () => void requestAnimationFrame(() => answer.current?.scrollIntoView({ block: 'nearest' }));
  }, [isBusy]);

  function submit(event: SubmitEvent) {
    event.preventDefault();
    call(shell, input === undefined ? {} : input);
  }

  return (
    <div className="stack">
      <Card
        title="Try it"
        aside={<SegmentedControl label="Editor" options={EDITORS} value={editor} onChange={setEditor} />}
      >
        <form className="padded stack" onSubmit={submit}>
          {editor === 'form' ? (
            <SchemaFields schema={tool.inputSchema} value={input} onChange={setInput} />
          ) : (
            <JsonInput aria-label="Input" rows={8} value={input} onChange={setInput} />
          )}
          {!tool.own.includes(shell) && (
            <Notice tone="warn">
              No rule gives you this {tool.kind} on {shell.toUpperCase()}, so the call will be refused. Being
              an operator opens no tool.
            </Notice>
          )}
          <div className="row">
            <SegmentedControl
              label="Protocol"
              options={shells.map((name) => [name, name.toUpperCase()])}
              value={shell}
              onChange={setShell}
            />
            {/* A quick answer can come between the two clicks of a double click. */}
            <button
              className="primary"
              aria-busy={isBusy}
              onClick={(click) => click.detail > 1 && click.preventDefault()}
            >
              {VERBS[tool.kind]}
            </button>
            <span className="muted small">
              A real call, as <Identifier>{callerId}</Identifier>
            </span>
          </div>
        </form>
      </Card>
      <div ref={answer} className="answer">
        {attempt?.error && <Notice tone="bad">{attempt.error}</Notice>}
        {attempt?.trial && (
          <Exchange
            {...attempt.trial}
            shell={attempt.shell}
            onRunAgain={() => call(attempt.shell, parseJson(attempt.inputJson) as Json, true)}
          />
        )}
      </div>
    </div>
  );
}
