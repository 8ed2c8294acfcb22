import {
  announce,
  FIRST_STEP,
  isAnonymous,
  messageOf,
  quote,
  serialize,
  TercetError,
  ToolResult,
  unpack,
  type AsJson,
} from '#core';
import type {
  Announcement,
  Ask,
  AskToConnect,
  Caller,
  Content,
  Duration,
  Executor,
  Json,
  JsonObject,
  Log,
  NoticeLevel,
  Origin,
  Part,
} from '#core';
import type { Parsed, Question, SchemaSource, StepInfo, StepOptions, Store, ToolContext } from '#core';
import type { Conversation, ProxySteps, ToolCallOptions, ToolInfo } from '#core';
import { ChildCalls, type ChildCallsOptions } from './child-calls.js';
import { TaskConversation } from './conversation.js';
import { ask, ROOTS_QUESTION, samplingQuestion, type QuestionSource } from './questions.js';
import { RecordedWaits, type RecordedWaitsOptions } from './recorded-waits.js';
import type { Run } from './run.js';
import { handled, Steps, type StepKind, type StepsOptions } from './steps.js';
import { UndoRun } from './undo.js';

/** The least time between two progress reports to a waiting caller. */
const PROGRESS_INTERVAL_MS = 25;
/** The latest message is in the task's record, which every change rewrites. */
const MAX_PROGRESS_MESSAGE_LENGTH = 4096;

export interface ContextOptions extends StepsOptions, ChildCallsOptions, RecordedWaitsOptions {
  readonly executor: Pick<Executor, 'mayReenter' | 'isPlainProxy' | 'executeUndo' | 'abandon'>;
  readonly store: Store;
  readonly log: Log;
}

/** A handler's `ctx`. The methods are bound, so that handlers may destructure it. */
export class Context implements ToolContext, ProxySteps {
  readonly #run: Run;
  readonly #options: ContextOptions;
  #lazySteps?: Steps;
  #lazyChildren?: ChildCalls;
  #conversation?: TaskConversation;
  #lazyWaits?: RecordedWaits;
  #askedKeys?: Set<string>;
  #reportedAt = -Infinity;

  constructor(run: Run, options: ContextOptions) {
    this.#run = run;
    this.#options = options;
  }

  /** For the `task_*` tools, which act as the request that called them. */
  static originOf(ctx: ToolContext): Origin {
    return (ctx as Context).#run.call.origin;
  }

  /** When middleware calls `next` again, the handler gets the results of its finished steps, as in a replay. */
  static readonly beforeReentry = (ctx: ToolContext): void => {
    const context = ctx as Context;
    context.#run.throwIfUnwinding();
    context.#lazySteps?.restart();
    context.#lazyChildren?.restart();
    context.#conversation?.restart();
    context.#lazyWaits?.restart();
    context.#askedKeys?.clear();
  };

  /** The record is durable before the handler starts: a guard might deny a replay because of what the handler did. */
  static readonly afterGuards = async (ctx: ToolContext): Promise<void> => {
    const run = (ctx as Context).#run;
    if (run.queued && run.writer.addGuards(run.call.guarded)) await run.writer.save();
    run.throwIfEnded();
  };

  static readonly keepFiles = (ctx: ToolContext, parts: readonly Part[]): Promise<Part[]> => {
    const { files } = (ctx as Context).#options;
    if (!files) throw new Error('This engine keeps no files.');
    return files.keep((ctx as Context).#run, parts);
  };

  /** Takes the place of the execution stages, in a task that undoes another. */
  static undo(context: Context): Promise<ToolResult> {
    const steps = context.#steps;
    const perform = (name: string, work: (step: StepInfo) => unknown) =>
      steps.runOnce(name, context.#withKey(name, work), 'idempotent');
    steps.undoRun = new UndoRun(context.#run, { perform, wait: steps.wait.bind(steps) }, context.#options);
    return steps.undoRun.execute(context);
  }

  get version(): number {
    const { task, call } = this.#run;
    return task ? (task.version ?? 1) : call.entry.version;
  }

  get caller(): Caller {
    return this.#run.call.origin.caller;
  }

  get taskId(): string {
    return this.#run.task?.undoOf ?? this.#run.id;
  }

  get approvedBy(): readonly Caller[] {
    return this.#run.call.approvedBy ?? [];
  }

  get message(): Json | undefined {
    return this.#run.call.request.message;
  }

  get conversation(): Conversation | undefined {
    const run = this.#run;
    const id = run.task?.contextId;
    // Anonymous callers cannot be told apart, so one could read the conversation of another.
    if (id === undefined || !run.call.entry.conversationId || isAnonymous(this.caller)) return undefined;
    return (this.#conversation ??= new TaskConversation(id, run, this.#steps, this.#options));
  }

  get signal(): AbortSignal {
    return this.#run.signal;
  }

  get log(): Log {
    return this.#run.log;
  }

  progress = (done: unknown, total?: unknown, message?: unknown): void => {
    const run = this.#run;
    if (run.endedAs) return;
    // Untyped code may pass anything, and what JSON cannot hold would fail the task's next write.
    const progress = {
      done: Number(done),
      total: total === undefined ? total : Number(total),
      message: message === undefined ? message : messageOf(message).slice(0, MAX_PROGRESS_MESSAGE_LENGTH),
    };
    run.writer.addProgress(progress);
    if (!run.listen) return;
    const now = this.#options.clock.monotonic();
    if (now - this.#reportedAt < PROGRESS_INTERVAL_MS && done !== total) return;
    this.#reportedAt = now;
    run.listen({ type: 'progress', progress });
  };

  /** It is often called from a stream's callback, where nothing could catch an error. So an error ends the run instead. */
  emit = (content: string | Json | Content): void => {
    const run = this.#run;
    if (run.endedAs || run.history?.replaying) return;
    try {
      const emitted = ToolResult.from(content).partsOrText;
      const parts = run.history?.unsent(emitted) ?? emitted;
      if (parts.length === 0) return;
      run.writer.addOutput(parts);
      run.listen?.({ type: 'output', parts });
    } catch (error) {
      run.fail(run.markFinal(error));
      return;
    }
    if (run.call.request.detachOnOutput && !run.isTask) void this.detach();
  };

  notify = (level: NoticeLevel, data: Json, logger?: string): void => {
    const run = this.#run;
    try {
      if (!run.endedAs) run.listen?.({ type: 'notice', level, data: serialize(data) as Json, logger });
    } catch (error) {
      run.fail(run.markFinal(error));
    }
  };

  changed = (what: Announcement): Promise<void> => announce(this.#options, what);

  step = <T>(name: string, work: (step: StepInfo) => T | Promise<T>, options?: StepOptions<T>) => {
    const kind = this.#kindOfStep(options?.idempotent);
    return handled(
      this.#steps.perform(name, this.#withKey(name, work), kind, options?.undo).then(unpack),
    ) as Promise<AsJson<T>>;
  };

  [FIRST_STEP]<T>(name: string, work: () => Promise<T>, isLast: (value: T) => boolean): Promise<unknown> {
    const run = this.#run;
    // Middleware may catch what the handler throws, or enter it again.
    if (run.isTask || !this.#options.executor.isPlainProxy(run.call.entry)) return this.step(name, work);
    return this.#steps.performFirst(name, work, this.#kindOfStep(), isLast);
  }

  ask = <Source extends SchemaSource>(key: string, question: Ask<Source>): Promise<Parsed<Source>> =>
    this.#askOne(key, form(question));

  askAll = <Asks extends Record<string, Ask>>(questions: Asks) => {
    const forms = Object.entries(questions).map(([key, question]) => [key, form(question)] as const);
    return handled(this.#ask(Object.fromEntries(forms))) as Promise<{
      [Key in keyof Asks]: Parsed<Asks[Key]['schema']>;
    }>;
  };

  sample = (key: string, request: JsonObject): Promise<JsonObject> =>
    this.#askOne(key, samplingQuestion(request));

  roots = (key = 'roots') =>
    handled(this.#askOne<{ roots: { uri: string }[] }>(key, ROOTS_QUESTION).then(({ roots }) => roots));

  can = (kind: Question['kind']): boolean => this.#run.call.request.abilities?.includes(kind) ?? false;

  call = (tool: string, input?: unknown, options?: ToolCallOptions): Promise<Json | Content | undefined> =>
    handled(this.#children.call(tool, input, options));

  listTools = (query?: string): Promise<readonly ToolInfo[]> => handled(this.#children.list(query));

  sleep = (duration: Duration): Promise<void> => handled(this.#waits.sleep(duration));

  waitFor = (name: string, options?: { schema?: SchemaSource; timeout?: Duration }) =>
    handled(this.#waits.waitFor(name, options)) as Promise<never>;

  callbackUrl = (name: string, options?: { schema?: SchemaSource }): string =>
    this.#waits.callbackUrl(name, options);

  token = (upstream: string): Promise<string> => handled(this.#token(upstream));

  detach = async (): Promise<void> => {
    const run = this.#run;
    if (run.endedAs) return;
    run.detach();
    // A call that cannot be stored keeps its connection instead.
    await run.claim().catch(() => undefined);
  };

  get #steps(): Steps {
    const run = this.#run;
    return (this.#lazySteps ??= new Steps(
      run,
      this.#options,
      this.#options.executor.mayReenter(run.call.entry),
      this.#options.executor.isPlainProxy(run.call.entry),
    ));
  }

  get #children(): ChildCalls {
    return (this.#lazyChildren ??= new ChildCalls(this.#run, this.#steps, this.#options));
  }

  get #waits(): RecordedWaits {
    return (this.#lazyWaits ??= new RecordedWaits(this.#run, this.#steps, this.#options));
  }

  async #token(upstream: string): Promise<string> {
    const run = this.#run;
    const { info, upstreams, replayable } = run.call.entry;
    const { tokenFor } = this.#options.catalog;
    if (!tokenFor || !(upstreams?.includes(upstream) === true || info.mounted?.upstream === upstream))
      throw run.markFinal(
        new Error(`For ctx.token, "${info.name}" must have ${quote(upstream)} in its "upstreams".`),
      );
    const ask: AskToConnect = (question) => this.#askOne(`connect-${upstream}`, question);
    const token = await tokenFor(upstream, this.caller, replayable ? ask : undefined);
    run.maskInLogs(['accessToken'], { accessToken: token });
    return token;
  }

  #ask(sources: Record<string, QuestionSource>): Promise<Record<string, unknown>> {
    const answers = ask(this.#run, sources, (this.#askedKeys ??= new Set()));
    const undoRun = this.#lazySteps?.depth === 0 ? this.#lazySteps.undoRun : undefined;
    if (!undoRun) return answers;
    // A question that was never answered is as far as the task got.
    return answers.catch((error: unknown) =>
      error instanceof TercetError && error.code === 'unsupported' ? undoRun.halt() : answers,
    );
  }

  #kindOfStep(idempotent = this.#run.call.entry.info.effect !== 'write'): StepKind {
    return idempotent ? 'idempotent' : 'once';
  }

  #withKey(name: string, work: (step: StepInfo) => unknown): () => unknown {
    const run = this.#run;
    const { factory } = this.#options;
    return () => work(new LazyStepInfo(() => factory.stepKey(run.task?.keysOf ?? run.id, name)));
  }

  #askOne<T>(key: string, source: QuestionSource): Promise<T> {
    return handled(this.#ask({ [key]: source }).then((answers) => answers[key] as T));
  }
}

/**
 * Most steps never read their key, so it is derived on demand. All share one getter: V8 keeps that of an object
 * literal in its old space, from where it would hold the whole call until the next full garbage collection.
 */
class LazyStepInfo implements StepInfo {
  declare readonly key: string;
  readonly #derive: () => string;

  /** An own property, so that a spread copies it. */
  static readonly #KEY = {
    enumerable: true,
    get(this: LazyStepInfo) {
      return this.#derive();
    },
  };

  constructor(derive: () => string) {
    this.#derive = derive;
    Object.defineProperty(this, 'key', LazyStepInfo.#KEY);
  }
}

function form({ message, schema }: Ask): QuestionSource {
  return { kind: 'form', message, schema };
}
