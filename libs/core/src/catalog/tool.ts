import type { CallIdentity, ToolContext } from '../call/context.js';
import type { JsonObject } from '../json.js';
import type { Parsed, SchemaSource } from '../schema/schema.js';
import type { Duration } from '../units.js';
import type { Completions } from './completion.js';
import type { Enhancers } from './enhancers.js';
import type { Effect, Kind, Mounted } from './tool-info.js';

export type * from './tool-info.js';

/** What {@link defineTool} and `@Tool` take. */
export interface ToolOptions<Source extends SchemaSource = SchemaSource> {
  /** Matches `[A-Za-z0-9_-]{1,64}`. */
  readonly name: string;
  /** What a model reads to decide whether to call the tool. */
  readonly description: string;
  /** A name for people. */
  readonly title?: string;
  /** Without it, the tool takes no arguments. */
  readonly input?: Source;
  /**
   * By default an input that fails its check is repaired where it has one meaning, as `"20"` has for a number, and a
   * `read` tool takes `null` for an optional field as left out. `true` repairs nothing. `false` takes such a `null` in any tool.
   */
  readonly strict?: boolean;
  /** Published to callers. A result that breaks it fails the call. */
  readonly output?: SchemaSource;
  /** Decides what may run twice. The default is `write`. */
  readonly effect?: Effect;
  /** Queues every call and answers with a task. `'required'` refuses an MCP client without the Tasks extension. */
  readonly slow?: boolean | 'required';
  /** Says that a `write` tool has all of its side effects inside `ctx.step`, so that it may be replayed. */
  readonly resumable?: boolean;
  /** Raise it when a change would not fit the tasks in flight, and branch on `ctx.version`. The default is 1. */
  readonly version?: number;
  /** Derives the idempotency key from the input, for clients that cannot send one. */
  idempotencyKey?(input: Parsed<Source>): string;
  /**
   * Stores every call, and gives it `ctx.conversation`. It reads the conversation's id from the input. Where that has
   * none, the id is A2A's `contextId`, or else a new one.
   */
  conversationId?(input: Parsed<Source>): string | undefined;
  /**
   * Called once a call has failed or been canceled, with the results of its finished steps in order, to stop what
   * they began elsewhere. It is called even if no handler is running, as when the task was waiting for an answer.
   */
  onAbandon?(steps: readonly unknown[], call: CallIdentity): unknown;
  /**
   * The tools that `ctx.call` may reach, whoever the caller is. `'caller'` reaches the caller's own tools instead, under
   * their rules and limits: use it whenever the caller or a model chooses the tool.
   */
  readonly uses?: readonly string[] | 'caller';
  /** The upstreams whose tokens `ctx.token` may get. */
  readonly upstreams?: readonly string[];
  /** For each attempt. The default is 24 h. */
  readonly timeout?: Duration;
  /** The default is 3 if the tool may be replayed, else 1. */
  readonly attempts?: number;
  /** The most calls that run at once, across all workers. */
  readonly concurrency?: number;
  /** Valid inputs, shown on cards and in descriptions. */
  readonly examples?: readonly JsonObject[];
}

export type Handler<Input = unknown> = (input: Input, ctx: ToolContext) => unknown;

/** What `defineTool`, `defineResource` and `definePrompt` return. */
export class ToolDefinition {
  constructor(
    readonly options: ToolOptions,
    readonly handler: Handler,
    readonly details: KindDetails = { kind: 'tool' },
  ) {}
}

/** What a definition has besides its options: what makes a resource or a prompt differ from a tool, and what Nest adds. */
export interface KindDetails {
  readonly kind: Kind;
  /** What a shell needs to know of it, such as a resource's URI. */
  readonly traits?: object;
  /** Puts what the handler or its middleware returned into the form that shells expect of the kind. */
  readonly render?: (returned: unknown) => unknown;
  readonly complete?: Completions;
  readonly enhancers?: Enhancers;
  readonly mounted?: Mounted;
}

/**
 * Defines a tool without a class. Export it from a file under `modules`, and name it in `expose`.
 *
 * @example
 * export const add = defineTool(
 *   { name: 'add', description: 'Add two numbers.', effect: 'read', input: z.object({ a: z.number(), b: z.number() }) },
 *   ({ a, b }) => a + b,
 * );
 */
export function defineTool<Source extends SchemaSource>(
  options: ToolOptions<Source>,
  handler: Handler<Parsed<Source>>,
): ToolDefinition {
  return new ToolDefinition(options, handler as Handler);
}
