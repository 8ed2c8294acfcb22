import { isObject, ToolError, type Caller, type JsonObject, type Progress } from '#core';
import { cancelWith } from '../cancellation.js';
import type { Asking, Waiting } from '../dialogue.js';
import { RemoteFault } from '../fault.js';
import type { McpClient } from './client.js';
import type { Pending, RequestOptions } from './connection.js';
import { formOf } from './questions.js';

export interface McpRequest {
  readonly method: 'tools/call' | 'resources/read' | 'prompts/get';
  readonly params: JsonObject;
  /** For a tool that runs only as a task of the 2025 design. */
  readonly needsTask?: boolean;
}

export type CallOptions = Pick<RequestOptions, 'timeout' | 'headerSchema'>;

export interface OpenQuestion {
  readonly number: number;
  readonly form: Asking<unknown>['questions'][string];
  respond(response: JsonObject): void;
}

const STATUS_INTERVAL = 1000;

/** A request under way. Before 2026-07-28 it stays open while the server asks, and so outlives the run that sent it. */
export class LiveCall {
  outcome?: { readonly result: JsonObject } | { readonly error: unknown };
  progress?: Progress;
  readonly questions: OpenQuestion[] = [];
  /** Resolves once it has an outcome. */
  readonly ended: Promise<void>;
  private asked = 0;
  private pending!: Pending;
  private taskId?: string;
  private waiting?: { readonly ctx: Waiting; wake(): void };

  constructor(
    private readonly client: McpClient,
    { method, params, needsTask }: McpRequest,
    { timeout, headerSchema }: CallOptions,
    caller: Caller,
  ) {
    const options: RequestOptions = {
      timeout,
      headerSchema,
      caller,
      onProgress: (progress) => this.report(progress),
      onQuestion: (asked) =>
        new Promise((respond) => {
          this.questions.push({ number: ++this.asked, form: formOf(asked), respond });
          this.waiting?.wake();
        }),
    };
    const result = needsTask ? this.asTask(params, options) : this.send(method, params, options);
    this.ended = result.then(
      (value) => this.end({ result: value }),
      (error: unknown) => this.end({ error }),
    );
  }

  /** Waits for an outcome or a question. If the waiting call ends first, this one is canceled. */
  async attend(ctx: Waiting): Promise<void> {
    const unwatch = cancelWith(ctx, (reason) => this.cancel(reason));
    await new Promise<void>((wake) => (this.waiting = { ctx, wake }));
    this.waiting = undefined;
    unwatch();
  }

  cancel(reason: unknown = new ToolError('The call was canceled.')): void {
    if (this.outcome) return;
    const { taskId } = this;
    if (taskId) this.client.request('tasks/cancel', { taskId }, { timeout: 10_000 }).catch(() => undefined);
    this.pending.cancel(reason);
    this.end({ error: reason });
  }

  private send(method: string, params: JsonObject, options: RequestOptions): Promise<JsonObject> {
    return (this.pending = this.client.start(method, params, options)).result;
  }

  /** Such a task belongs to its session, so it is no more durable than a call that stays open. */
  private async asTask(params: JsonObject, options: RequestOptions): Promise<JsonObject> {
    const created = await this.send('tools/call', { ...params, task: { ttl: options.timeout } }, options);
    const taskId = isObject(created.task) ? created.task.taskId : undefined;
    if (typeof taskId !== 'string') return created;
    this.taskId = taskId;
    const look = async () => {
      const { statusMessage } = await this.client.request(
        'tasks/get',
        { taskId },
        { timeout: STATUS_INTERVAL * 10 },
      );
      if (typeof statusMessage === 'string' && statusMessage !== this.progress?.message)
        this.report({ done: (this.progress?.done ?? 0) + 1, message: statusMessage });
    };
    const timer = setInterval(() => void look().catch(() => undefined), STATUS_INTERVAL);
    try {
      return await this.send('tasks/result', { taskId }, { ...options, taskId });
    } catch (error) {
      // Whatever became of this request, the task was made.
      throw error instanceof RemoteFault ? new RemoteFault(error.message, true, error) : error;
    } finally {
      clearInterval(timer);
    }
  }

  private report(progress: Progress): void {
    this.progress = progress;
    this.waiting?.ctx.progress(progress.done, progress.total, progress.message);
  }

  private end(outcome: NonNullable<LiveCall['outcome']>): void {
    this.outcome ??= outcome;
    for (const question of this.questions.splice(0)) question.respond({ action: 'cancel' });
    this.waiting?.wake();
  }
}
