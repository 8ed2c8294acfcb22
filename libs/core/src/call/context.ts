import type { Announcement } from '../catalog/announcement.js';
import type { ToolInfo } from '../catalog/tool-info.js';
import type { Caller } from '../caller.js';
import type { AsJson, Content } from './result.js';
import type { Json, JsonObject } from '../json.js';
import type { Log } from '../ports/log.js';
import type { Parsed, SchemaSource } from '../schema/schema.js';
import type { Duration } from '../units.js';
import type { NoticeLevel, TaskState } from './task.js';

/** A question for the caller, and the schema that its answer must fit. */
export interface Ask<Source extends SchemaSource = SchemaSource> {
  readonly message: string;
  readonly schema: Source;
}

/** Which call it is, and whose. */
export type CallIdentity = Pick<ToolContext, 'caller' | 'taskId'>;

export const FIRST_STEP = Symbol('tercet.firstStep');

/** What `ctx` has for Tercet's own proxies, most of whose calls are one request and its answer. */
export interface ProxySteps {
  /**
   * Like `step`, but left unrecorded if the call ends with it and was never stored.
   * @param isLast Whether the handler takes no more steps after this value.
   */
  [FIRST_STEP]<T>(name: string, work: () => Promise<T>, isLast: (value: T) => boolean): Promise<unknown>;
}

/** What a step's function and its `undo` are given. */
export interface StepInfo {
  /** The same on every attempt and replay, and unlike any other step's. Give it to the other system as its idempotency key. */
  readonly key: string;
}

/** The options of `ctx.step`. */
export interface StepOptions<T> {
  /** Whether it may run again after a crash. That is the default unless the tool's effect is `write`. */
  readonly idempotent?: boolean;
  /**
   * Called with the step's result if the task later fails or is canceled, last step first. It is tried until it
   * succeeds, so it must be safe to repeat. It needs a tool that may be replayed.
   */
  readonly undo?: (result: AsJson<T>, step: StepInfo) => unknown;
}

/** The options of `ctx.call`. */
export interface ToolCallOptions {
  /** Hides `sensitive` values, from the tool's input, output and questions, in the result or the error. For what a model will read. */
  readonly maskSensitive?: boolean;
}

/**
 * One caller's calls of one tool under one id. It is kept in their tasks, and so expires, is encrypted and is erased
 * with those.
 *
 * @example
 * const earlier = (await ctx.conversation?.recall()) ?? [];
 * await ctx.conversation?.remember({ question, answer });
 */
export interface Conversation {
  readonly id: string;
  /** The last 20 calls before this one, oldest first. A replay may find them changed, so branch on them only in a step. */
  recall(): Promise<EarlierCall[]>;
  /** Keeps a value for later calls, as a recorded step. */
  remember(value: unknown): Promise<void>;
}

/** An earlier call in a conversation, which may have failed or not ended yet. */
export interface EarlierCall {
  readonly state: TaskState;
  /** What it gave to `remember`, in order. */
  readonly remembered: readonly Json[];
}

/** The second argument of every handler. docs/reference/tasks.md has the rules for replay. */
export interface ToolContext {
  /** Who made the call. It never holds their credential. */
  readonly caller: Caller;
  /** The id that the call has, or would get, as a task. */
  readonly taskId: string;
  /**
   * The tool's `version` when the call was made. A task keeps it, so a handler can keep its old path for old tasks.
   *
   * @example
   * if (ctx.version >= 2) await ctx.step('screen', () => fraud.screen(order));
   */
  readonly version: number;
  /**
   * Who approved the call, in order. It is empty if the call needed no approval.
   *
   * @example
   * await payments.refund(orderId, { approvedBy: ctx.approvedBy.map(({ id }) => id) });
   */
  readonly approvedBy: readonly Caller[];
  /** The protocol message that made the call, where the shell has one to give (A2A does). */
  readonly message: Json | undefined;
  /** Set if the tool has a `conversationId`, unless the caller is anonymous or another tool made the call. */
  readonly conversation: Conversation | undefined;
  /** Aborts when the call is canceled, times out, or has moved to another process. */
  readonly signal: AbortSignal;
  /** The server's log. Callers never see it; use `notify` for them. */
  readonly log: Log;

  /** Reports how far the work is. Call it as often as you like: reports are coalesced. */
  progress(done: number, total?: number, message?: string): void;

  /** Sends the caller a piece of output ahead of the result. */
  emit(content: string | Json | Content): void;

  /** Sends a log line to a caller that is waiting and has asked for them, as MCP clients can. `logger` names its source. */
  notify(level: NoticeLevel, data: Json, logger?: string): void;

  /** Tells subscribed clients, on every replica, that a resource or a listing has changed. It never rejects. */
  changed(what: Announcement): Promise<void>;

  /**
   * Runs `work` once in the life of the task and records its result as JSON, which is what it returns:
   * a `Date` comes back as a string, and what JSON would lose, such as a `Map`, is an error.
   *
   * @example
   * const receipt = await ctx.step('pay', () => payments.refund(orderId, cents));
   * const hold = await ctx.step('reserve', ({ key }) => stock.reserve(order, key), { undo: (held) => stock.release(held) });
   */
  step<T>(
    name: string,
    work: (step: StepInfo) => T | Promise<T>,
    options?: StepOptions<T>,
  ): Promise<AsJson<T>>;

  /**
   * Asks the caller. This run ends here, and the handler is replayed when the answer comes.
   *
   * @example
   * const { reason } = await ctx.ask('why', { message: 'Why the refund?', schema: z.object({ reason: z.string() }) });
   */
  ask<Source extends SchemaSource>(key: string, question: Ask<Source>): Promise<Parsed<Source>>;

  /** Asks several questions at once. */
  askAll<Asks extends Record<string, Ask>>(
    questions: Asks,
  ): Promise<{ [Key in keyof Asks]: Parsed<Asks[Key]['schema']> }>;

  /** Asks the caller's own model, with the parameters and result of MCP's `sampling/createMessage`. */
  sample(key: string, request: JsonObject): Promise<JsonObject>;

  /** Asks for the folders that the caller's client has open. */
  roots(key?: string): Promise<{ uri: string; name?: string }[]>;

  /** Whether the caller's client said that it can answer this kind of question. */
  can(kind: 'form' | 'url' | 'sampling' | 'roots'): boolean;

  /**
   * Calls a tool that `uses` allows, as a recorded step, and waits for its final result.
   *
   * @example
   * const order = await ctx.call('order_status', { orderId });
   */
  call(tool: string, input?: unknown, options?: ToolCallOptions): Promise<Json | Content | undefined>;

  /**
   * The tools that `call` may reach under `uses: 'caller'`. With a query, only those that match it, the best first.
   *
   * @example
   * const [best] = await ctx.listTools('where is my order');
   */
  listTools(query?: string): Promise<readonly ToolInfo[]>;

  /**
   * Waits without holding a worker. In a tool that may be replayed, a sleep of a minute or more outside any step is
   * recorded: it survives restarts, holds no memory, and ends with a replay of the handler.
   *
   * @example
   * await ctx.sleep('14d');
   */
  sleep(duration: Duration): Promise<void>;

  /**
   * Waits for a signal from a `callbackUrl` or from `TercetService.signal`, and gives its value. One that came early
   * counts. It needs a tool that may be replayed.
   *
   * @throws TercetError `expired` after `timeout`, which by default is `tasks.expiry`.
   * @example
   * const payment = await ctx.waitFor('paid', { schema: Payment, timeout: '3d' });
   */
  waitFor<Source extends SchemaSource>(
    name: string,
    options: { schema: Source; timeout?: Duration },
  ): Promise<Parsed<Source>>;
  waitFor(name: string, options?: { timeout?: Duration }): Promise<Json>;

  /**
   * An unguessable URL that sends this task a signal, with the JSON of a POST as its value. It is the same on every replay.
   *
   * @example
   * await ctx.step('charge', () => bank.charge(order, { callback: ctx.callbackUrl('paid', { schema: Payment }) }));
   */
  callbackUrl(name: string, options?: { schema?: SchemaSource }): string;

  /**
   * The bearer token that an upstream named in `upstreams` would get for this call. A caller who has yet to connect
   * their account is asked to, as by `ask`. Do not return the token from a step, which would store it.
   *
   * @example
   * const headers = { authorization: `Bearer ${await ctx.token('github')}` };
   */
  token(upstream: string): Promise<string>;

  /** Hands the caller the task now, and carries on. Resolves once the task is stored. */
  detach(): Promise<void>;
}
