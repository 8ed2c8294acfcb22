import { z } from 'zod';
import type { CallIdentity } from '../call/context.js';
import type { Caller } from '../caller.js';
import { describeIssues, issuesOf, messageOf, SetupError } from '../errors.js';
import { didYouMean } from '../did-you-mean.js';
import { sensitiveFields } from '../sensitive.js';
import { compileSchema } from '../schema/compile.js';
import type { Schema, SchemaSource } from '../schema/schema.js';
import type { CompletionInput, Completions } from './completion.js';
import { defineTool, type Handler, type KindDetails, type ToolDefinition, type ToolInfo } from './tool.js';
import { duration, MAX_TIMER_MS } from '../units.js';

/** A tool with its options checked and its defaults filled in. */
export interface Entry {
  readonly info: ToolInfo;
  readonly handler: Handler;
  readonly render?: KindDetails['render'];
  readonly enhancers?: KindDetails['enhancers'];
  readonly input: Schema;
  readonly strict?: boolean;
  readonly output?: Schema;
  /** The names of the fields that those mark as `sensitive`, if there are any. */
  readonly sensitive?: readonly string[];
  /** Whether the handler may be run again from the top. */
  readonly replayable: boolean;
  readonly version: number;
  readonly timeout: number;
  readonly attempts: number;
  readonly concurrency?: number;
  readonly uses: readonly string[];
  readonly upstreams?: readonly string[];
  readonly idempotencyKey?: (input: unknown) => string;
  readonly conversationId?: (input: unknown) => string | undefined;
  readonly onAbandon?: (steps: readonly unknown[], call: CallIdentity) => unknown;
  /** For an upstream's resource: has its changes announced until the signal aborts. Resolves once the upstream is asked. */
  readonly subscribe?: (uri: string, caller: Caller, signal: AbortSignal) => Promise<void>;
  /** By argument, an entry that stands in for this one and whose handler is that argument's `complete` function. */
  readonly completions?: ReadonlyMap<string, Entry>;
  /** Set on those. They have this entry's whitelist, guards and timeout, but neither its approvals nor its middleware. */
  readonly isCompletion?: boolean;
}

const NO_ARGUMENTS = { type: 'object', properties: {}, additionalProperties: false };

const COMPLETION_INPUT = {
  type: 'object',
  properties: { typed: { type: 'string' }, arguments: { type: 'object', default: {} } },
  required: ['typed'],
};

const toolOptions = z.strictObject({
  name: z.string().regex(/^[\w-]{1,64}$/, { error: 'expected 1 to 64 letters, digits, "_" or "-"' }),
  description: z.string().trim().min(1, { error: 'expected a sentence that says when to use the tool' }),
  title: z.string().optional(),
  input: z.custom<SchemaSource>().default(NO_ARGUMENTS),
  strict: z.boolean().optional(),
  output: z.custom<SchemaSource>().optional(),
  effect: z.enum(['read', 'idempotent', 'write']).default('write'),
  slow: z.literal([true, false, 'required']).default(false),
  resumable: z.boolean().default(false),
  version: z.int().min(1).max(1000).default(1),
  idempotencyKey: z.custom<(input: unknown) => string>((value) => typeof value === 'function').optional(),
  onAbandon: z.custom<Entry['onAbandon']>((value) => typeof value === 'function').optional(),
  conversationId: z.custom<Entry['conversationId']>((value) => typeof value === 'function').optional(),
  uses: z
    .union([z.array(z.string()), z.literal('caller')], {
      error: "expected a list of tools' names, or 'caller'",
    })
    .default([]),
  upstreams: z.array(z.string()).optional(),
  timeout: z
    .preprocess((value) => (typeof value === 'number' ? `${value}ms` : value), duration)
    .pipe(z.number().positive().max(MAX_TIMER_MS, { error: 'expected at most 24d' }))
    .prefault('24h'),
  attempts: z.int().positive().optional(),
  concurrency: z.int().positive().optional(),
  examples: z.array(z.record(z.string(), z.json())).optional(),
});

/** The entry of a call whose tool does not exist. No whitelist allows it. */
export const NO_SUCH_TOOL = toEntry(
  defineTool({ name: 'unknown', description: 'Does not exist.' }, () => undefined),
);

/** @throws SetupError naming the tool and what is wrong with its definition. */
export function toEntry(definition: ToolDefinition, builtin = false): Entry {
  try {
    return compile(definition, builtin);
  } catch (cause) {
    const { details, options } = definition;
    throw new SetupError(
      `The ${details.kind} ${JSON.stringify(options.name)} cannot be served. ${messageOf(cause)}`,
      { cause },
    );
  }
}

function compile({ options, handler, details }: ToolDefinition, builtin: boolean): Entry {
  const { kind, traits, render, complete, enhancers, mounted } = details;
  const parsed = toolOptions.safeParse(options);
  if (!parsed.success) {
    const stray = Object.keys(options).find((key) => !(key in toolOptions.shape));
    if (stray)
      throw new Error(`There is no option "${stray}".${didYouMean(stray, Object.keys(toolOptions.shape))}`);
    throw new Error(`${describeIssues(issuesOf(parsed.error))}.`);
  }
  const { name, title, description, effect, slow, examples, resumable, ...rest } = parsed.data;

  const replayable = effect !== 'write' || resumable;
  const attempts = rest.attempts ?? (replayable ? 3 : 1);
  if (attempts > 1 && !replayable) {
    throw new Error(
      'A write tool runs once. For more attempts, put its side effects in ctx.step and set resumable.',
    );
  }

  const input = compileSchema(rest.input, 'input');
  if (input.json.type !== 'object') throw new Error('Its input must be an object with named fields.');
  const output = rest.output && compileSchema(rest.output, 'output');

  const marked = [input, output].flatMap((schema) => (schema ? sensitiveFields(schema.json) : []));
  const sensitive = marked.length > 0 ? marked : undefined;

  const schemas = { inputSchema: input.json, outputSchema: output?.json };
  const info = {
    kind,
    name,
    title,
    description,
    ...schemas,
    effect,
    slow,
    examples,
    traits,
    mounted,
    usesCallerTools: rest.uses === 'caller' || undefined,
    builtin,
  };
  const uses = rest.uses === 'caller' ? [] : rest.uses;
  const entry = {
    ...rest,
    uses,
    info,
    handler,
    render,
    enhancers,
    input,
    output,
    sensitive,
    replayable,
    attempts,
  };
  return complete ? { ...entry, completions: completionEntries(entry, complete) } : entry;
}

function completionEntries(entry: Entry, complete: Completions): Map<string, Entry> {
  const entries = new Map<string, Entry>();
  for (const [argument, suggest] of Object.entries(complete)) {
    if (typeof suggest !== 'function') continue;
    const handler: Handler = (input, { caller }) => {
      const { typed, arguments: others } = input as CompletionInput;
      return suggest(typed, { caller, arguments: others });
    };
    const input = compileSchema(COMPLETION_INPUT, 'input');
    entries.set(argument, { ...entry, handler, input, render: undefined, isCompletion: true });
  }
  return entries;
}
