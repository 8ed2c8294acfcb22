import type { Failure, Json, Progress, TaskState } from '#core';
import type { ConsoleAnswers, PresentedDetails, PresentedTask } from '#admin';
import type { AnswerEntry, HeldCall, StateEntry } from '#tasks';

export type ConsoleSession = ConsoleAnswers['session'];
export type Overview = ConsoleAnswers['overview'];
export type Catalog = ConsoleAnswers['catalog'];
export type Tool = Exclude<ConsoleAnswers['tool'], { problem: string }>;
export type Trial = ConsoleAnswers['trial'];

export interface Paged {
  readonly next_cursor?: string;
}

export interface TaskList extends Paged {
  readonly tasks: readonly PresentedTask[];
  readonly counts: Record<TaskState, number>;
  readonly counted_at: string;
}

export interface ApprovalList extends Paged {
  readonly approvals: readonly HeldCall[];
  /** Why the one call that was asked for is not among them. */
  readonly detail?: string;
}

/** An entry of a task's log, as the operator API presents it. */
export type LogEntry = { readonly at: string; readonly inherited?: true } & (
  | { readonly type: 'call'; readonly input: Json }
  | { readonly type: 'decision'; readonly by: string; readonly approved: boolean }
  | {
      readonly type: 'step';
      readonly name: string;
      /** The tool, if the step is a `ctx.call`. */
      readonly called?: string;
      readonly result: Json;
      readonly error?: Partial<Failure>;
      readonly undoable?: true;
    }
  | { readonly type: 'guards' }
  | { readonly type: 'signal'; readonly name: string; readonly value: Json }
  | { readonly type: 'progress'; readonly progress: Progress }
  | { readonly type: 'output'; readonly parts: Json }
  | AnswerEntry
  | (Omit<StateEntry, 'result'> & { readonly result?: Json })
);

export interface TaskWithLog extends PresentedDetails {
  readonly log: readonly LogEntry[];
}

export type Tone = 'plain' | 'busy' | 'good' | 'warn' | 'bad';

export const STATE_DISPLAY: Record<TaskState, { label: string; tone: Tone; isFinal?: true }> = {
  awaiting_approval: { label: 'Awaiting approval', tone: 'warn' },
  queued: { label: 'Queued', tone: 'plain' },
  running: { label: 'Running', tone: 'busy' },
  input_required: { label: 'Input required', tone: 'warn' },
  completed: { label: 'Completed', tone: 'good', isFinal: true },
  failed: { label: 'Failed', tone: 'bad', isFinal: true },
  canceled: { label: 'Canceled', tone: 'plain', isFinal: true },
  rejected: { label: 'Rejected', tone: 'bad', isFinal: true },
};
