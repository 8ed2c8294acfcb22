import { callerTools, Content, decodeJson, errorOf, isFinal, isStoredFile, searchTools } from '#core';
import { TercetError, ToolResult, unpack, viewOf } from '#core';
import type { CallRequest, Catalog, Failure, Json, Mask, Origin, Outcome, Parent, Part } from '#core';
import type { ToolCallOptions, ToolInfo } from '#core';
import type { Clock } from '../clock.js';
import { fingerprintOf } from '../model/keys.js';
import { callName } from '../model/log.js';
import { maskOf } from '../model/masking.js';
import { hasNewsForParent, isHeld, type TaskRecord } from '../model/record.js';
import { outcomeFor } from '../model/views.js';
import type { TaskFactory } from '../store/factory.js';
import type { StoreFormat } from '../store/format.js';
import { retryOutages } from '../store/outage.js';
import type { TaskRepository } from '../store/repository.js';
import type { TaskFiles } from '../store/task-files.js';
import type { TaskWatcher } from '../store/watcher.js';
import { forwardQuestions } from './questions.js';
import type { Run } from './run.js';
import type { Steps } from './steps.js';
import type { RecordedWait } from './waits.js';

export interface ChildCallsOptions {
  /** The pipeline, which a child call goes through like any other. */
  readonly admit: (origin: Origin, request: CallRequest, parent: Parent) => Promise<Outcome>;
  readonly catalog: Catalog;
  readonly tasks: TaskRepository;
  readonly files?: TaskFiles;
  readonly factory: TaskFactory;
  readonly watcher: TaskWatcher;
  readonly format: StoreFormat;
  readonly clock: Clock;
}

/** How a call ended. Under `uses: 'caller'`, this is what its step records. */
interface CallEnd {
  readonly value?: Json;
  readonly error?: Failure;
}

/** Most called tasks end within this time. Only for the others is it worth the writes that let the parent be suspended. */
const QUICK_CALL_MS = 3000;

/**
 * `ctx.call`. The child's task has an id derived from the step, so a replay finds it again instead of making
 * another. That is why the step may run again even when the called tool is a `write`.
 */
export class ChildCalls {
  private readonly occurrences = new Map<string, number>();

  constructor(
    private readonly run: Run,
    private readonly steps: Steps,
    private readonly options: ChildCallsOptions,
  ) {}

  async list(query?: string): Promise<readonly ToolInfo[]> {
    const { entry } = this.run.call;
    if (!this.asCaller)
      throw this.run.markFinal(
        new Error(`For ctx.listTools, "${entry.info.name}" must have uses: 'caller'.`),
      );
    const { catalog } = this.options;
    const tools = callerTools(entry, viewOf(this.origin, catalog), catalog);
    return query === undefined ? tools : searchTools(tools, query);
  }

  async call(
    tool: string,
    input: unknown = {},
    options: ToolCallOptions = {},
  ): Promise<Json | Content | undefined> {
    // It is encoded as a result is, which refuses what JSON would lose.
    const inputJson = ToolResult.from(input).json ?? 'null';
    // Named by input and not by order, as concurrent calls may start in another order on a replay.
    const digest = fingerprintOf(tool, inputJson);
    const occurrence = (this.occurrences.get(digest) ?? 0) + 1;
    this.occurrences.set(digest, occurrence);
    const name = callName(tool, digest, occurrence);

    const work = async () => {
      const { parts, value } = await this.finalResult(name, tool, decodeJson(inputJson), options);
      // The parent may outlast the child's task.
      if (parts.some(isStoredFile)) await this.options.files?.keep(this.run, parts);
      return new Content(parts, this.asCaller ? { value } : value);
    };
    const kind = this.options.catalog.entries.get(tool)?.info.effect === 'read' ? 'idempotent' : 'call';
    if (!this.asCaller) return unpack(await this.steps.perform(name, work, kind));

    // A refusal is recorded as the step's result. Otherwise a replay would make the call again, and a write that the
    // handler has seen refused, and has perhaps made again since, might run after all.
    const recorded = await this.steps.perform(name, () => work().catch(asResult), kind);
    const { value, error } = recorded.value as CallEnd;
    if (error) throw errorOf(error);
    return recorded.parts.length > 0 ? new Content(recorded.parts, value) : value;
  }

  /** The handler is about to start from the top, and must come to the same children again. */
  restart(): void {
    this.occurrences.clear();
  }

  private get asCaller(): true | undefined {
    return this.run.call.entry.info.usesCallerTools ? true : undefined;
  }

  /** A call as the caller has the rights that they have now, and not those of days ago. */
  private get origin(): Origin {
    const { call, queued } = this.run;
    return this.asCaller && queued ? { ...call.origin, caller: queued.callerToday } : call.origin;
  }

  private async finalResult(
    step: string,
    tool: string,
    input: unknown,
    { maskSensitive }: ToolCallOptions,
  ): Promise<Pick<ToolResult, 'parts' | 'value'>> {
    const { tasks, factory } = this.options;
    const id = factory.idForChild(this.run.id, step);
    let ended: TaskRecord | undefined;
    try {
      const earlier = this.run.queued && (await this.retrying(() => tasks.find(id)));
      let outcome = earlier ? undefined : await this.admit(id, tool, input);
      // A parent that ended while the child was being stored found no child to cancel.
      if (outcome?.type === 'task' && this.run.endedAs?.type === 'fail')
        await tasks.update(id, () => [{ type: 'cancel' }]);
      while (!outcome || outcome.type === 'task') {
        const task = (ended = await this.waitForEnd(id));
        outcome = outcomeFor(await this.retrying(() => tasks.snapshot(task)));
      }
      if (outcome.type === 'failure') throw errorOf(outcome.error);
      const { parts, value } = outcome.result;
      const mask = maskSensitive ? await this.maskFor(tool, ended, [input, value]) : undefined;
      return mask
        ? { parts: parts.map((part) => maskPart(part, mask)), value: mask.data(value) }
        : { parts, value };
    } catch (error) {
      if (!maskSensitive || !(error instanceof TercetError)) throw error;
      const mask = await this.maskFor(tool, ended, [input]);
      throw mask ? errorOf({ ...failureOf(error), message: mask.text(error.message) }) : error;
    }
  }

  /** Nothing, if neither the tool nor its questions have a `sensitive` field. */
  private async maskFor(
    tool: string,
    task: TaskRecord | undefined,
    data: unknown[],
  ): Promise<Mask | undefined> {
    const { catalog, tasks } = this.options;
    const names = [...(catalog.entries.get(tool)?.sensitive ?? []), ...(task?.sensitive ?? [])];
    if (names.length === 0) return undefined;
    const log = task ? await this.retrying(() => tasks.log(task.id, 0, task.cursor)) : [];
    return maskOf(names, log).learn([], data);
  }

  private async admit(childId: string, tool: string, input: unknown): Promise<Outcome> {
    const { run, origin, asCaller } = this;
    const { entry, request, parent } = run.call;
    const asParent = {
      id: run.id,
      depth: (parent?.depth ?? 0) + 1,
      childId,
      asCaller,
      entry,
      retriedBy: run.task?.retriedBy,
      outsideTenants: run.task?.outsideTenants,
    };
    const child = { tool, input, abilities: request.abilities, abandoned: () => run.signal };
    const attempt = () => this.options.admit(origin, child, asParent);
    try {
      // A task can wait out an outage. A caller that is waiting on its connection cannot.
      return await (run.isTask ? this.retrying(attempt) : attempt());
    } catch (cause) {
      // This tool chose the input, so the error must not read as a mistake in the caller's own.
      if (cause instanceof TercetError && cause.code === 'invalid_input' && !asCaller)
        throw new Error(cause.message, { cause });
      throw cause;
    }
  }

  /** Waits for the child to end, and passes its questions on meanwhile. */
  private async waitForEnd(id: string): Promise<TaskRecord> {
    const { run } = this;
    const { tasks } = this.options;
    // The parent is stored, so that canceling it cancels the child. If it cannot be, the call still works.
    await run.claim().catch(() => undefined);

    for (let child: TaskRecord | undefined; ;) {
      const latest: TaskRecord = await (child
        ? this.waitLong(child)
        : this.waitForNews(id, false, QUICK_CALL_MS));
      if (isFinal(latest.state)) return latest;
      child = latest.questions ? undefined : latest;
      if (!latest.questions) continue;
      const answer = forwardQuestions(run, latest.questions, `${id} ${askedAt(latest)}`);
      const ifStillAsked = (task: TaskRecord) => (askedAt(task) === askedAt(latest) ? [answer] : undefined);
      await this.retrying(() => tasks.update(id, ifStillAsked));
    }
  }

  /** Has the child wake this task when it has news, if this one may be suspended meanwhile. */
  private async waitLong(child: TaskRecord): Promise<TaskRecord> {
    const { tasks, format } = this.options;
    const { replayable, concurrency } = this.run.call.entry;
    // A suspended task would lose its place under `concurrency`, and start any step around this call again.
    const maySuspend = replayable && !concurrency && this.steps.depth === 1 && this.run.writer.holdsClaim;
    const wakes = maySuspend && (child.wakesParent ?? (await format.tryRaise()));
    if (wakes && !child.wakesParent)
      await this.retrying(() => tasks.update(child.id, () => [{ type: 'watch' }]));
    // News from before that write wakes nobody, so it must be found before the wait counts as one that wakes.
    const current = await this.retrying(() => tasks.get(child.id));
    if (hasNewsForParent(current, isHeld(child))) return current;
    const waiting = { for: isHeld(child) ? 'approval' : 'task' } as const;
    return this.waitForNews(child.id, isHeld(child), undefined, { waiting, wakes });
  }

  private waitForNews(
    id: string,
    wasHeld: boolean,
    ms?: number,
    recorded: RecordedWait = { wakes: false },
  ): Promise<TaskRecord> {
    const { signal } = this.run;
    const hasNews = (task: TaskRecord) => hasNewsForParent(task, wasHeld);
    return this.steps.wait(
      this.retrying(() => this.options.watcher.waitFor(id, hasNews, { ms, signal })),
      recorded,
    );
  }

  private retrying<T>(work: () => Promise<T>): Promise<T> {
    return retryOutages(this.options.clock, this.run.signal, work);
  }
}

function failureOf({ code, message, retryAfterMs }: TercetError): Failure {
  return { code, message, retryAfterMs };
}

function asResult(error: unknown): CallEnd {
  if (error instanceof TercetError) return { error: failureOf(error) };
  throw error;
}

/** Nothing in bytes or in a stored file can be masked. */
function maskPart(part: Part, mask: Mask): Part {
  if ('text' in part) return { ...part, text: mask.text(part.text) };
  if (part.type !== 'link' || isStoredFile(part)) return part;
  const { uri, name, description } = part;
  return {
    ...part,
    uri: mask.text(uri),
    name: name && mask.text(name),
    description: description && mask.text(description),
  };
}

/** Tells one round of a child's questions from the next. A signal adds to its log too, and must not count. */
function askedAt({ cursor, signals = 0 }: TaskRecord): number {
  return cursor - signals;
}
