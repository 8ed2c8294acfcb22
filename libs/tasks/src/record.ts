import type { Approvals, Caller, Failure, Json, Part, Progress, Question, Questions, TaskState } from '#core';

/**
 * A task's stored head. It is rewritten by every change, so it stays small: input, steps, answers and the
 * result are in the log. This file is the stored format, and a change to it needs a migration.
 */
export interface TaskRecord {
  readonly id: string;
  readonly tool: string;
  readonly caller: Caller;
  readonly shell: string;
  readonly requestId: string;
  readonly contextId?: string;
  readonly abilities?: readonly Question['kind'][];
  readonly traceparent?: string;
  /** A digest of the tool and the input, where the task has an idempotency key. */
  readonly fingerprint?: string;
  /** Set where `ctx.call` made the task. Such a task is hidden from the caller. */
  readonly parent?: { readonly id: string; readonly depth: number };
  readonly retryOf?: string;
  readonly terms: Terms;
  /** Lower goes first. */
  readonly priority: number;

  readonly state: TaskState;
  readonly createdAt: number;
  readonly changedAt: number;
  /** The length of the log. */
  readonly cursor: number;
  readonly firstOutput?: number;
  /** What the log counts against the caller's quota. */
  readonly bytes: number;
  readonly failures: number;
  readonly crashes: number;
  /** When a retry is due. */
  readonly notBefore?: number;
  readonly claim?: Claim;
  /** Steps that may not run twice, started and not finished. */
  readonly openSteps?: readonly string[];
  readonly progress?: Progress;
  readonly questions?: Questions;
  /** Keeps the questions of a called tool apart from the handler's own. */
  readonly questionScope?: string;
  /** The approvals that it was last held for. */
  readonly heldFor?: Approvals;
  readonly approvedBy?: readonly Caller[];
  readonly error?: Failure;
  /** The shells that deliver this task's events to someone. */
  readonly followedVia?: readonly string[];
}

/** What the tool's definition said when the task last started, for processes that lack the tool. */
export interface Terms {
  readonly replayable: boolean;
  readonly attempts: number;
  readonly timeout: number;
  readonly concurrency?: number;
  /** Whether it may call other tools. */
  readonly nests?: boolean;
  /** Whether it has an `onAbandon`. */
  readonly tidies?: boolean;
}

/** The right of one run to write to a running task. */
export interface Claim {
  readonly process: string;
  readonly token: string;
  /** How many writes the run has made, so that it can tell whether an unacknowledged one arrived. */
  readonly writes: number;
}

export interface StoredResult {
  readonly json?: string;
  readonly parts: readonly Part[];
}

export interface StepEntry extends Partial<StoredResult> {
  readonly type: 'step';
  readonly name: string;
  /** Present if the step threw. Without a code, it was not an error written for callers. */
  readonly thrown?: Partial<Failure> & { readonly message: string };
}

export interface AnswerEntry {
  readonly type: 'answer';
  readonly scope?: string;
  readonly answers: Readonly<Record<string, Json>>;
  readonly declined: readonly string[];
  readonly message?: Json;
}

export interface StateEntry {
  readonly type: 'state';
  readonly state: TaskState;
  readonly questions?: Questions;
  readonly result?: StoredResult;
  readonly error?: Failure;
  /** For operators: why the task went back to the queue. */
  readonly reason?: string;
}

/** What a run adds to the log. */
export type Note =
  | StepEntry
  | { readonly type: 'progress'; readonly progress: Progress }
  | { readonly type: 'output'; readonly parts: readonly Part[] };

export type LogBody =
  | { readonly type: 'call'; readonly input: string; readonly message?: Json }
  | { readonly type: 'decision'; readonly by: string; readonly approved: boolean }
  | AnswerEntry
  | StateEntry
  | Note;

/** The first entry is always the call, and the last entry of a finished task its final state. */
export type LogEntry = LogBody & { readonly at: number };
