import { useState, type SubmitEvent } from 'react';
import type { Json } from '#core';
import { Card } from '../components/containers.js';
import { SegmentedControl } from '../components/inputs.js';
import { Notice } from '../components/status.js';
import { Identifier } from '../components/text.js';
import { useAction } from '../data/hooks.js';
import { request } from '../data/request.js';
import type { Tool, Trial } from '../data/types.js';
import { Exchange } from './exchange.js';
import { JsonInput, SchemaFields } from './schema-form.js';

const SHELLS = [
  ['mcp', 'MCP'],
  ['a2a', 'A2A'],
  ['anp', 'ANP'],
] as const;

const EDITORS = [
  ['form', 'Form'],
  ['json', 'JSON'],
] as const;

/** Longer than the server waits for the tool, so that its own explanation arrives first. */
const TRIAL_TIMEOUT_MS = 65_000;

export function TryOut({ tool, callerId }: { tool: Tool; callerId: string }) {
  const [shell, setShell] = useState(SHELLS.find(([name]) => tool.own.includes(name))?.[0] ?? 'mcp');
  const [editor, setEditor] = useState<'form' | 'json'>('form');
  const [input, setInput] = useState<Json | undefined>(tool.example);
  const [trial, setTrial] = useState<Trial>();
  const { run, isBusy, error } = useAction();

  function submit(event: SubmitEvent) {
    event.preventDefault();
    run(async () => {
      setTrial(undefined);
      setTrial(
        await request<Trial>('api/console/try', {
          body: { tool: tool.name, shell, input: input ?? {} },
          timeoutMs: TRIAL_TIMEOUT_MS,
        }),
      );
    });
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
              No rule gives you this tool on {shell.toUpperCase()}, so the call will be refused. Being an
              operator opens no tool.
            </Notice>
          )}
          {error && <Notice tone="bad">{error}</Notice>}
          <div className="row">
            <SegmentedControl label="Protocol" options={SHELLS} value={shell} onChange={setShell} />
            <button className="primary" aria-busy={isBusy}>
              Call
            </button>
            <span className="muted small">
              A real call, as <Identifier>{callerId}</Identifier>
            </span>
          </div>
        </form>
      </Card>
      <div aria-live="polite">{trial && <Exchange {...trial} />}</div>
    </div>
  );
}
