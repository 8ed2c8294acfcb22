import { qualifiedId, type Conversation, type EarlierCall, type Store } from '#core';
import type { Clock } from '../clock.js';
import type { LogEntry, StepEntry } from '../model/log.js';
import type { TaskRecord } from '../model/record.js';
import { resultOf } from '../model/views.js';
import { listTasks } from '../store/listing.js';
import { retryOutages } from '../store/outage.js';
import type { TaskRepository } from '../store/repository.js';
import type { Run } from './run.js';
import { handled, type Steps } from './steps.js';

export interface ConversationOptions {
  readonly store: Store;
  readonly tasks: TaskRepository;
  readonly clock: Clock;
}

/** Starts the names of the steps that hold what a call remembers. It is part of the stored format. */
const STEP_PREFIX = 'conversation ';
const MAX_CALLS = 20;
/** Recalling reads whole logs, so it goes no further back once it has read this much. */
const MAX_READ_BYTES = 8 * 2 ** 20;

/** `ctx.conversation`. It has no record of its own: it is some of the steps of the tasks in one context. */
export class TaskConversation implements Conversation {
  private remembered = 0;

  constructor(
    readonly id: string,
    private readonly run: Run,
    private readonly steps: Steps,
    private readonly options: ConversationOptions,
  ) {}

  recall = (): Promise<EarlierCall[]> =>
    handled(retryOutages(this.options.clock, this.run.signal, () => this.read()));

  remember = (value: unknown): Promise<void> => {
    const step = this.steps.perform(`${STEP_PREFIX}${++this.remembered}`, () => value, 'idempotent');
    return handled(step.then(() => undefined));
  };

  /** The handler is about to start from the top, and must come to the same steps again. */
  restart(): void {
    this.remembered = 0;
  }

  private async read(): Promise<EarlierCall[]> {
    const calls: EarlierCall[] = [];
    let bytes = 0;
    for (const task of await this.earlierTasks()) {
      const steps = await this.options.tasks.filterLog(task, isRemembered);
      calls.unshift({ state: task.state, remembered: steps.map((step) => resultOf(step).value ?? null) });
      if ((bytes += task.bytes) > MAX_READ_BYTES) break;
    }
    return calls;
  }

  /** Newest first. A retry starts with the steps of the task that it retries, and so takes its place. */
  private async earlierTasks(): Promise<TaskRecord[]> {
    const own = this.run.task;
    if (!own) return [];
    const { tasks } = await listTasks(
      this.options.store,
      { caller: qualifiedId(own.caller), contextId: this.id },
      { tool: own.tool, limit: MAX_CALLS },
      ({ id, createdAt, draft }) => id !== own.id && createdAt <= own.createdAt && !draft,
    );
    const retried = new Set([own, ...tasks].map(({ retryOf }) => retryOf));
    return tasks.filter(({ id }) => !retried.has(id)).sort((a, b) => b.createdAt - a.createdAt);
  }
}

function isRemembered(entry: LogEntry): entry is LogEntry & StepEntry {
  return entry.type === 'step' && entry.name.startsWith(STEP_PREFIX) && !entry.thrown;
}
