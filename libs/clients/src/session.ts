import { setTimeout as sleep } from 'node:timers/promises';
import { isObject, isSettled, TercetError, type Json, type JsonObject } from '#core';
import type { ShellClient, TaskClient, TaskReport } from './client.js';

const FIRST_PAUSE = 5;
const LONGEST_PAUSE = 1000;

/** One caller on one shell. It follows tasks, so that every protocol is used in the same way. */
export class Session {
  private readonly tasks: TaskClient;

  constructor(private readonly client: ShellClient) {
    this.tasks = client.tasks ?? {
      get: (task_id) => client.call('task_get', { task_id }) as Promise<TaskReport>,
      cancel: (task_id) => client.call('task_cancel', { task_id }),
      respond: (task_id, answers) => client.call('task_respond', { task_id, answers }),
    };
  }

  /** The names of the caller's tools. */
  async list(): Promise<string[]> {
    return [...(await this.client.list())];
  }

  /**
   * The tool's result, waited for if the call becomes a task.
   * @throws TercetError if the call is refused or fails, or with `wrong_state` if it stops to wait for a person.
   */
  async call(tool: string, input: JsonObject = {}): Promise<Json> {
    const { id, result: immediate = null } = await this.begin(tool, input);
    if (id === undefined) return immediate;
    const { state, result = null, error } = await this.wait(id);
    if (state === 'completed') return result;
    if (error) throw new TercetError(error.code, error.message);
    throw new TercetError(
      'wrong_state',
      `The task ${id} is ${state}. To act on a task, make the call with start().`,
    );
  }

  /** Makes a call that becomes a task, and gives the task's id. */
  async start(tool: string, input: JsonObject = {}): Promise<string> {
    const { id, result } = await this.begin(tool, input);
    if (id !== undefined) return id;
    throw new Error(`"${tool}" answered with ${JSON.stringify(result)}, which is not the handle of a task.`);
  }

  /** Makes a call, and gives either its result or the id of the task that it became. */
  async begin(tool: string, input: JsonObject = {}): Promise<{ id?: string; result?: Json }> {
    const answer = await this.client.call(tool, input);
    const id = taskIdIn(answer);
    return id === undefined ? { result: copyOf(answer as Json) } : { id };
  }

  async get(id: string): Promise<TaskReport> {
    return copyOf(await this.tasks.get(id));
  }

  /** The task once it has ended or needs a person. */
  async wait(id: string): Promise<TaskReport> {
    for (let pause = FIRST_PAUSE; ; pause = Math.min(pause * 2, LONGEST_PAUSE)) {
      const task = await this.get(id);
      if (isSettled(task.state)) return task;
      await sleep(pause);
    }
  }

  async respond(id: string, answers: JsonObject): Promise<void> {
    await this.tasks.respond(id, answers);
  }

  async cancel(id: string): Promise<void> {
    await this.tasks.cancel(id);
  }
}

function taskIdIn(answer: unknown): string | undefined {
  const isHandle = isObject(answer) && 'poll_after_ms' in answer;
  return isHandle && typeof answer.task_id === 'string' ? answer.task_id : undefined;
}

/** Under Jest, what `fetch` parses has another realm's prototypes, and is strictly equal to no literal. */
function copyOf<T>(value: T): T {
  return JSON.parse(JSON.stringify(value ?? null)) as T;
}
