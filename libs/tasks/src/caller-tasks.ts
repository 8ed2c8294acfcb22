import { callerKey, compileSchema, copyJson, invalidInput, isAnonymous, isSettled } from '#core';
import type { Issue, Json, Origin, Questions, Task, TaskEvent } from '#core';
import { cancelTask, observeAction, wrongState } from './actions.js';
import { keyedId } from './draft.js';
import { unknownTask } from './ids.js';
import { countTasks, listTasks, type Page, type TaskFilter } from './listing.js';
import type { TaskRecord } from './record.js';
import type { Services } from './services.js';
import { eventsOf, snapshotOf, summaryOf } from './snapshot.js';
import { waitFor, watch, type Patience } from './watch.js';

export interface Answers {
  readonly answers?: Readonly<Record<string, Json>>;
  /** Questions that the caller will not answer. `ctx.ask` throws a `ToolError` for them. */
  readonly declined?: readonly string[];
  /** The protocol's own message, for the task's history. */
  readonly message?: Json;
}

export interface CallerFilter extends TaskFilter {
  readonly contextId?: string;
}

/** One caller's tasks. Every method fails with `unknown_task` for a task that is not theirs. */
export class CallerTasks {
  constructor(
    private readonly services: Services,
    private readonly origin: Origin,
  ) {}

  async get(id: string): Promise<Task> {
    return snapshotOf(this.services, await this.own(id));
  }

  /** The task once it is finished or needs a person, or as it is when patience runs out. */
  async wait(id: string, { ms, signal = this.services.runs.leaving }: Patience): Promise<Task> {
    const task = await this.own(id);
    if (isSettled(task.state) || ms === 0) return snapshotOf(this.services, task);
    return snapshotOf(
      this.services,
      await waitFor(this.services, id, ({ state }) => isSettled(state), { ms, signal }),
    );
  }

  /** The id that a stored call has, if the caller sent this idempotency key with it. */
  idForKey(key: string): string | undefined {
    const { caller } = this.origin;
    return isAnonymous(caller) ? undefined : keyedId(this.services.salt, caller.id, callerKey(key));
  }

  /** Without results. An anonymous caller's list is empty. */
  async list(filter: CallerFilter = {}): Promise<Page<Task>> {
    if (isAnonymous(this.origin.caller)) return { tasks: [] };
    const { tasks, cursor } = await listTasks(this.services.store, this.scope(filter), filter);
    return { tasks: tasks.map(summaryOf), cursor };
  }

  async count(filter: Omit<CallerFilter, 'tool'> = {}): Promise<number> {
    return isAnonymous(this.origin.caller) ? 0 : countTasks(this.services.store, this.scope(filter), filter);
  }

  /** The events that a snapshot includes. */
  async history({ id, cursor }: Pick<Task, 'id' | 'cursor'>): Promise<TaskEvent[]> {
    await this.own(id);
    return eventsOf(await this.services.ledger.entries(id, 0, cursor), 0);
  }

  /** Every event after a cursor (a snapshot's, or 0), in order, until the final state or the signal. */
  watch(id: string, after: number, signal: AbortSignal): AsyncGenerator<TaskEvent, void, undefined> {
    return watch(this.services, () => this.own(id), { id, after, signal });
  }

  /** @throws TercetError `wrong_state` if the task has ended in another way. */
  async cancel(id: string): Promise<Task> {
    await this.own(id);
    return summaryOf(await cancelTask(this.services, this.origin, id));
  }

  /**
   * Answers some or all of a task's questions. It never approves anything.
   * @throws TercetError `wrong_state` if the task is not asking, or `invalid_input`.
   */
  async respond(id: string, { answers = {}, declined = [], message }: Answers): Promise<Task> {
    const { task } = await this.services.ledger.update(id, async (current) => {
      if (!this.owns(current)) throw unknownTask(id);
      if (!current.questions) throw wrongState(current, 'it has no question to answer');
      const issues = await issuesWith(current.questions, answers, declined);
      if (issues.length > 0) throw invalidInput('answers', issues);
      return { type: 'answer', answers, declined, message };
    });
    observeAction(this.services, this.origin, 'answered', task);
    return summaryOf(task);
  }

  private async own(id: string): Promise<TaskRecord> {
    const stored = await this.services.ledger.read(id);
    if (stored && this.owns(stored.value)) return stored.value;
    throw unknownTask(id);
  }

  /** A task that `ctx.call` made may be of a tool that the caller must not know of. */
  private owns(task: TaskRecord): boolean {
    return task.caller.id === this.origin.caller.id && !task.parent;
  }

  private scope({ contextId }: CallerFilter) {
    return { caller: this.origin.caller.id, contextId };
  }
}

async function issuesWith(questions: Questions, answers: Record<string, Json>, declined: readonly string[]) {
  const expected = `expected an answer to ${Object.keys(questions)
    .map((key) => `"${key}"`)
    .join(' or ')}`;
  const keys = [...Object.keys(answers), ...declined];
  if (keys.length === 0) return [{ path: '', message: expected }];

  const stray = keys.find((key) => !Object.hasOwn(questions, key));
  if (stray !== undefined)
    return [{ path: stray.slice(0, 128), message: `no such question is open; ${expected}` }];

  const issues: Issue[] = [];
  for (const [key, { schema }] of Object.entries(questions)) {
    if (!Object.hasOwn(answers, key)) continue;
    const checked = await compileSchema(schema, 'input').check(copyJson(answers[key]));
    for (const { path, message } of checked.issues ?? [])
      issues.push({ path: path ? `${key}.${path}` : key, message });
  }
  return issues;
}
