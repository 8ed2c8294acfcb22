import type { Failure, Json, JsonObject, Progress, TaskState } from '#core';

/** A gateway, and who to be there. */
export interface Target {
  /** Its `publicUrl`, with no final slash. */
  readonly url: string;
  /** The credentials, to send with every request. */
  readonly headers: Readonly<Record<string, string>>;
}

/** A task as `task_get` reports it. */
export interface TaskReport {
  readonly task_id: string;
  readonly state: TaskState;
  readonly progress?: Progress;
  readonly questions?: Readonly<Record<string, { readonly message: string; readonly schema: JsonObject }>>;
  readonly result?: Json;
  readonly error?: Failure;
}

export interface TaskClient {
  get(id: string): Promise<TaskReport>;
  cancel(id: string): Promise<unknown>;
  respond(id: string, answers: JsonObject): Promise<unknown>;
}

/** The least that speaks a shell's protocol. Each method rejects with the gateway's message, and its `code` if known. */
export interface ShellClient {
  /** The names of the caller's tools. */
  list(): Promise<readonly string[]>;
  /** The tool's result or, if the call goes on as a task, its handle: `{ task_id, state, poll_after_ms }`. */
  call(tool: string, input: JsonObject): Promise<unknown>;
  /** For a protocol with tasks of its own. The default is to call the `task_*` tools. */
  readonly tasks?: TaskClient;
}

export type Connect = (target: Target) => ShellClient;
