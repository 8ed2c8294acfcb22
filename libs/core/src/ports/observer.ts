import type { Caller, CallerIdentity } from '../caller.js';

/** One thing that happened, for metrics and the audit trail. It never holds arguments, results or secrets. */
export interface Observation {
  /**
   * `call`: a tool was asked for. `completion`: values for an argument were.
   * `refusal`: a request was turned away before it named one.
   * `task`: a task ended. `action`: someone answered, canceled, retried, approved or rejected a task.
   * `recovery`: a task was taken from a process that no longer ran it.
   */
  readonly event: 'call' | 'completion' | 'refusal' | 'task' | 'action' | 'recovery';
  /** `ok`, `task` (a handle was given), an error code, or the action. Never chosen by a caller. */
  readonly outcome: string;
  /** Set where the tool exists and the whitelist hid it, though the caller was told that there is none. */
  readonly denied?: boolean;
  readonly caller?: Pick<Caller, 'id' | 'tenant' | 'groups' | 'onBehalfOf'>;
  /** In an `action`: whose task or data was acted on. The record belongs to their tenant. */
  readonly subject?: CallerIdentity;
  readonly shell?: string;
  /** Where the connection came from. */
  readonly address?: string;
  /** In a `refusal`: the method and the route's pattern, since a path can hold a secret. */
  readonly route?: string;
  /** In a `refusal` for who sent it or from where: what they were told. */
  readonly reason?: string;
  /** A name from the catalog. */
  readonly tool?: string;
  /** The name that was asked for, where the catalog has no such tool. Chosen by the caller. */
  readonly requested?: string;
  readonly requestId?: string;
  readonly taskId?: string;
  readonly durationMs?: number;
}

export interface Observer {
  observe(observation: Observation): void;
  /** How long a handler worked in one run of a task: without the queue, an approval or a recorded wait. */
  timeRun?(tool: string, ms: number): void;
}
