import { announce, Content, ToolResult } from '#core';
import type { Ask, Caller, Json, JsonObject, Log, NoticeLevel, Origin, Parsed, Question } from '#core';
import type { Announcement, SchemaSource, ToolContext } from '#core';
import { NestedCalls } from './nested.js';
import { ask, ROOTS_QUESTION, samplingQuestion, type Asking } from './questions.js';
import type { Run } from './run.js';
import { sleep } from './sleep.js';
import { Steps } from './steps.js';

/** The least time between two progress reports to a waiting caller. */
const PROGRESS_INTERVAL = 25;

/** A handler's view of its run. The methods are bound, so that handlers may destructure it. */
export class Context implements ToolContext {
  readonly #run: Run;
  #steps?: Steps;
  #calls?: NestedCalls;
  #reportedAt = -Infinity;

  constructor(run: Run) {
    this.#run = run;
  }

  /** For the `task_*` tools, which act as the request that called them. */
  static originOf(ctx: ToolContext): Origin {
    return (ctx as Context).#run.call.origin;
  }

  get caller(): Caller {
    return this.#run.call.origin.caller;
  }

  get message(): Json | undefined {
    return this.#run.call.request.message;
  }

  get signal(): AbortSignal {
    return this.#run.signal;
  }

  get log(): Log {
    return this.#run.log;
  }

  progress = (done: number, total?: number, message?: string): void => {
    const run = this.#run;
    if (run.ending) return;
    const progress = { done, total, message };
    run.journal.addProgress(progress);
    if (!run.listen || (performance.now() - this.#reportedAt < PROGRESS_INTERVAL && done !== total)) return;
    this.#reportedAt = performance.now();
    run.listen({ type: 'progress', progress });
  };

  emit = (content: string | Json | Content): void => {
    const run = this.#run;
    if (run.ending || run.resumed?.history.replaying) return;
    const parts = ToolResult.from(content).partsOrText;
    run.journal.addOutput(parts);
    run.listen?.({ type: 'output', parts });
    if (run.call.request.detachOnOutput && !run.storing) void this.detach();
  };

  notify = (level: NoticeLevel, data: Json): void => {
    if (!this.#run.ending) this.#run.listen?.({ type: 'notice', level, data });
  };

  changed = (what: Announcement): Promise<void> => announce(this.#run.services, what);

  step = <T>(name: string, work: () => T | Promise<T>, options?: { idempotent?: boolean }): Promise<T> => {
    const idempotent = options?.idempotent ?? this.#run.call.entry.info.effect !== 'write';
    return handled(this.#stepper.perform(name, work, idempotent).then(unpack)) as Promise<T>;
  };

  ask = <Source extends SchemaSource>(key: string, question: Ask<Source>): Promise<Parsed<Source>> =>
    this.#askOne(key, form(question));

  askAll = <Asks extends Record<string, Ask>>(questions: Asks) => {
    const forms = Object.entries(questions).map(([key, question]) => [key, form(question)] as const);
    return handled(ask(this.#run, Object.fromEntries(forms))) as Promise<{
      [Key in keyof Asks]: Parsed<Asks[Key]['schema']>;
    }>;
  };

  sample = (key: string, request: JsonObject): Promise<JsonObject> =>
    this.#askOne(key, samplingQuestion(request));

  roots = (key = 'roots') =>
    handled(this.#askOne<{ roots: { uri: string }[] }>(key, ROOTS_QUESTION).then(({ roots }) => roots));

  can = (kind: Question['kind']): boolean => this.#run.call.request.abilities?.includes(kind) ?? false;

  call = (tool: string, input?: unknown): Promise<Json | Content | undefined> => {
    this.#calls ??= new NestedCalls(this.#run, this.#stepper);
    return handled(this.#calls.call(tool, input).then(unpack));
  };

  sleep = (ms: number): Promise<void> => handled(sleep(this.#run, ms));

  detach = async (): Promise<void> => {
    const run = this.#run;
    if (run.ending) return;
    run.onDetach?.();
    // A call that cannot be stored keeps its connection instead.
    await run.store().catch(() => undefined);
  };

  get #stepper(): Steps {
    return (this.#steps ??= new Steps(this.#run));
  }

  #askOne<T>(key: string, asking: Asking): Promise<T> {
    return handled(ask(this.#run, { [key]: asking }).then((answers) => answers[key] as T));
  }
}

function form({ message, schema }: Ask): Asking {
  return { kind: 'form', message, schema };
}

function unpack({ parts, value }: ToolResult): Json | Content | undefined {
  return parts.length > 0 ? new Content(parts, value) : value;
}

/** A handler may hold a promise while it awaits another. The run's end then rejects it, which must not crash Node. */
function handled<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => undefined);
  return promise;
}
