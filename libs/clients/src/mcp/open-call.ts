import { isObject, TercetError, ToolError, type CallIdentity, type JsonObject, type Progress } from '#core';
import { TransportError } from '../errors.js';
import { whenAborted } from '../tasks/proxy-call.js';
import type { Form, ProxyContext } from '../tasks/status.js';
import type { McpClient } from './client.js';
import type { PendingRequest, RequestOptions } from './connection.js';
import { formOf } from './status.js';

export interface McpRequest {
  readonly method: 'tools/call' | 'resources/read' | 'prompts/get';
  readonly params: JsonObject;
  /** For a tool that runs only as a task of the 2025 design. */
  readonly needsTask?: boolean;
}

export type CallOptions = Pick<RequestOptions, 'timeout' | 'headerSchema'>;

export interface OpenQuestion {
  readonly number: number;
  readonly form: Form;
  /** Without a response, the server is told that the question was not this call's. */
  respond(response?: JsonObject): void;
}

const STATUS_INTERVAL_MS = 1000;

/** A request under way. A legacy server keeps it open while it asks a question, so it can outlive the run that sent it. */
export class OpenCall {
  outcome?: { readonly result: JsonObject } | { readonly error: unknown };
  progress?: Progress;
  readonly questions: OpenQuestion[] = [];
  /** Resolves once it has an outcome. */
  readonly ended: Promise<void>;
  private questionCount = 0;
  private pending!: PendingRequest;
  private taskId?: string;
  private waiter?: { readonly ctx: ProxyContext; wake(): void };

  constructor(
    private readonly client: McpClient,
    { method, params, needsTask }: McpRequest,
    { timeout, headerSchema }: CallOptions,
    private readonly onBehalfOf: CallIdentity,
  ) {
    const options: RequestOptions = {
      timeout,
      headerSchema,
      onBehalfOf,
      caller: onBehalfOf.caller,
      onProgress: (progress) => this.report(progress),
      onNotice: (notice) => {
        const { level, data, logger } = client.redacted(notice);
        this.waiter?.ctx.notify(level, data, logger);
      },
      onQuestion: (asked) =>
        new Promise((respond) => {
          this.questions.push({ number: ++this.questionCount, form: formOf(asked), respond });
          this.waiter?.wake();
        }),
    };
    const result = needsTask ? this.runAsLegacyTask(params, options) : this.send(method, params, options);
    this.ended = result.then(
      (value) => this.end({ result: value }),
      (error: unknown) => this.end({ error }),
    );
  }

  /** Waits for an outcome or a question. If our own call is aborted first, this one is canceled. */
  wait(ctx: ProxyContext): Promise<void> {
    const unwatch = whenAborted(ctx, (reason) => this.cancel(reason));
    return new Promise((resolve) => {
      const wake = () => {
        this.waiter = undefined;
        unwatch();
        resolve();
      };
      this.waiter = { ctx, wake };
    });
  }

  cancel(reason: unknown = new ToolError('The call was canceled.')): void {
    if (this.outcome) return;
    const { taskId, onBehalfOf } = this;
    if (taskId)
      this.client.request('tasks/cancel', { taskId }, { timeout: 10_000, onBehalfOf }).catch(() => undefined);
    this.pending.cancel(reason);
    for (const question of this.questions.splice(0)) question.respond({ action: 'cancel' });
    this.end({ error: reason });
  }

  private send(method: string, params: JsonObject, options: RequestOptions): Promise<JsonObject> {
    return (this.pending = this.client.start(method, params, options)).result;
  }

  /**
   * A 2025 task belongs to its session, so it is treated as a call that stays open. `tasks/result` blocks until the
   * end, and the status is read meanwhile only for its progress.
   */
  private async runAsLegacyTask(params: JsonObject, options: RequestOptions): Promise<JsonObject> {
    const created = await this.send('tools/call', { ...params, task: { ttl: options.timeout } }, options);
    const taskId = isObject(created.task) ? created.task.taskId : undefined;
    if (typeof taskId !== 'string') return created;
    this.taskId = taskId;
    const readProgress = async () => {
      const { statusMessage } = await this.client.request(
        'tasks/get',
        { taskId },
        { timeout: STATUS_INTERVAL_MS * 10, onBehalfOf: this.onBehalfOf },
      );
      if (typeof statusMessage === 'string' && statusMessage !== this.progress?.message)
        this.report({ done: (this.progress?.done ?? 0) + 1, message: statusMessage });
    };
    const timer = setInterval(() => void readProgress().catch(() => undefined), STATUS_INTERVAL_MS);
    try {
      return await this.send('tasks/result', { taskId }, { ...options, taskId });
    } catch (error) {
      // The task exists, so the call may have run even if this request never arrived.
      const isRefused =
        error instanceof TercetError && ['rate_limited', 'unauthenticated'].includes(error.code);
      throw error instanceof TransportError || isRefused
        ? new TransportError(error.message, true, error)
        : error;
    } finally {
      clearInterval(timer);
    }
  }

  private report(progress: Progress): void {
    this.progress = progress;
    this.waiter?.ctx.progress(progress.done, progress.total, progress.message);
  }

  private end(outcome: NonNullable<OpenCall['outcome']>): void {
    this.outcome ??= outcome;
    // A question that outlasts its call may belong to a call in another process, whose caller has canceled nothing.
    for (const question of this.questions.splice(0)) question.respond();
    this.waiter?.wake();
  }
}
