import type { Caller } from '../caller.js';
import type { Entry } from '../catalog/entry.js';
import type { Kind } from '../catalog/tool.js';
import type { Approvals } from '../catalog/whitelist.js';
import type { Guarded } from '../catalog/enhancers.js';
import type { Failure } from '../errors.js';
import type { JsonNumber } from '../json-number.js';
import type { Json } from '../json.js';
import type { ReplyMemory } from '../memory-budget.js';
import type { ToolResult } from './result.js';
import type { Question, Report, Task } from './task.js';

/** Where a call comes from. The guards decide it; a shell cannot. */
export interface Origin {
  readonly caller: Caller;
  readonly shell: string;
  readonly requestId: string;
  /** Where the connection came from, if there is one. */
  readonly address?: string;
  /** The one of `endpoints` that it came through, if any. */
  readonly endpoint?: string;
  /** Absent where the caller has the process to itself, as over stdio. */
  readonly memory?: ReplyMemory;
}

/** A call as a shell translates it. */
export interface CallRequest {
  readonly tool: string;
  readonly input?: unknown;
  /** The default is `tool`. */
  readonly kind?: Kind;
  /** Runs this argument's `complete` function in place of the handler. The input is `{ typed, arguments }`. */
  readonly complete?: string;
  readonly idempotencyKey?: string;
  /** One of the caller's drafts, which this call is to replace. The outcome comes without a wait. */
  readonly draftId?: string;
  /** Groups tasks, for listing. */
  readonly contextId?: string;
  /** The protocol's own message: the handler reads it as `ctx.message`, and a task's history keeps it. */
  readonly message?: Json;
  /** The kinds of question that the client said it can answer. Forms can be asked regardless. */
  readonly abilities?: readonly Question['kind'][];
  /** W3C trace context. */
  readonly traceparent?: string;
  /** For traces: the JSON-RPC id of the request, and the version of its protocol. */
  readonly envelope?: { readonly id: string | number | JsonNumber; readonly version: string };
  /** Stores the call as a task before it runs, even if nothing else asks for that. */
  readonly record?: boolean;
  /** Makes the call a task at its first `ctx.emit`, for a protocol in which only a task has partial output. */
  readonly detachOnOutput?: boolean;
  /** Milliseconds to wait for the result before answering with a task: by default `tasks.wait`, or 0 if slow. */
  readonly wait?: number;
  /** Receives the handler's progress, output and notices while it runs in this process and the caller waits. */
  readonly listen?: (report: Report) => void;
  /**
   * Gives a signal that cancels the call, unless it has become a task. It is a function because a signal is
   * expensive to make, and most handlers never ask for theirs.
   */
  readonly abandoned?: () => AbortSignal;
  /** Keeps the request's memory reserved for a run that outlives the request. Returns the way to release it. */
  readonly retain?: () => () => void;
}

/** The run that made a call with `ctx.call`. */
export interface Parent {
  readonly id: string;
  /** How many calls deep the child is, from 1. */
  readonly depth: number;
  /** The id that the child has if it is stored. */
  readonly childId: string;
  /** The operator who retried the parent, and so may not approve its child either. */
  readonly retriedBy?: string;
  /** As in the parent's record. A worker may lack the `auth` settings from which it could tell. */
  readonly outsideTenants?: true;
  /** Set if the calling tool has `uses: 'caller'`, so that the call is checked and counted as the caller's own. */
  readonly asCaller?: true;
  /** The calling tool. A worker that runs a stored child does not know it. */
  readonly entry?: Entry;
}

/** A call, from its arrival to its handler. The admission stages fill in the fields that are not `readonly`. */
export interface Call {
  readonly origin: Origin;
  request: CallRequest;
  readonly parent?: Parent;
  readonly entry: Entry;
  /** What the handler receives. `request.input` stays as it came, or as it was repaired. */
  input: unknown;
  /** The text of each rule's `when` that the call meets. */
  metConditions: readonly string[];
  /** Who must agree before it runs. */
  approvals: Approvals;
  /** Who has agreed. */
  readonly approvedBy?: readonly Caller[];
  idempotencyKey?: string;
  /** The task that an equal call made, and that failed without reaching its upstream. */
  readonly follows?: string;
  /** Set once Nest's guards have let it through. */
  guarded?: Guarded;
}

/** How an admitted call came out. `task` is there whenever the call was stored. */
export type Outcome = (
  | { readonly type: 'result'; readonly result: ToolResult; readonly task?: Task }
  | { readonly type: 'failure'; readonly error: Failure; readonly task?: Task }
  | { readonly type: 'task'; readonly task: Task }
) & {
  /** Set if this call created the task and its log holds only changes of state, so a shell need not read it. */
  readonly uneventful?: boolean;
};
