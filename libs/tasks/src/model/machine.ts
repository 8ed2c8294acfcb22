import { backoff, isFinal, sensitiveFields } from '#core';
import type { Approvals, Caller, Failure, Json, Progress, Questions, Waiting } from '#core';
import { sensitiveFieldsOf, storeExtras } from './log.js';
import { amend, isSuspended, needsOperator } from './record.js';
import type {
  AnswerEntry,
  Exception,
  LogBody,
  RunEntry,
  SignalEntry,
  StateEntry,
  StepEntry,
  StoredResult,
} from './log.js';
import type { Claim, TaskRecord, Terms } from './record.js';

/** How a run can end. */
export type Ending =
  | { readonly type: 'complete'; readonly result: StoredResult }
  | { readonly type: 'fail'; readonly error: Failure; readonly exception?: Exception }
  | { readonly type: 'ask'; readonly questions: Questions; readonly scope?: string }
  /** The handler only waits. `wakeups` is the task's count as it was when the run began. */
  | {
      readonly type: 'suspend';
      readonly waiting: Waiting;
      readonly wakeAt: number;
      readonly wakeups?: number;
    }
  /** Also how a call starts that needs approval. `input` is the checked input, encoded, and `digest` stands for it. */
  | {
      readonly type: 'hold';
      readonly approvals: Approvals;
      readonly metConditions: readonly string[];
      readonly input: string;
      readonly digest: string;
    }
  /** Gives back a claim whose handler never began. */
  | { readonly type: 'release' }
  | Interruption;

/** The run ended before its handler had an answer. Whether the task runs again is decided here and nowhere else. */
export type Interruption = { readonly type: 'interrupt'; readonly exception?: Exception } & (
  { readonly cause: 'error'; readonly error: Failure } | { readonly cause: 'timeout' | 'crash' | 'shutdown' }
);

export type Action =
  /** The first entry of the log. A retry also inherits steps and answers. */
  | {
      readonly type: 'call';
      readonly input: string;
      readonly message?: Json;
      readonly inherited?: readonly LogBody[];
    }
  /** Puts the first record of a call, or a newer draft, in a draft's place. */
  | { readonly type: 'replace'; readonly record: TaskRecord }
  | { readonly type: 'enqueue' }
  | { readonly type: 'approve'; readonly by: Caller; readonly last: boolean }
  | { readonly type: 'reject'; readonly error: Failure; readonly by?: Caller }
  | { readonly type: 'start'; readonly claim: Claim; readonly terms: Terms }

  /** A write by the run that has the claim. */
  | {
      readonly type: 'append';
      readonly entries: readonly RunEntry[];
      readonly openSteps: readonly string[];
      readonly progress?: Progress;
      readonly solo?: boolean;
      readonly waiting?: Waiting;
      readonly waitedMs?: number;
      /** The run has ended, but its handler has not. */
      readonly lingers?: boolean;
    }
  | AnswerEntry
  | SignalEntry
  /** A task that it called has news. */
  | { readonly type: 'wake' }
  /** For an undo: how a step ended that was still in flight when its task did. */
  | StepEntry
  /** An operator tells an undo that waits for them to go on. */
  | { readonly type: 'resume' }
  /** A suspended task's `wakeAt` is near. */
  | { readonly type: 'timer' }
  /** From now on, a called task is to wake its parent. */
  | { readonly type: 'watch' }
  | { readonly type: 'cancel'; readonly message?: string; readonly by?: string }
  /** Ends a draft whose call became another task. */
  | { readonly type: 'continue'; readonly id: string }
  | { readonly type: 'subscribe'; readonly shell: string }
  | Ending;

export const TOO_OLD: Action = {
  type: 'fail',
  error: { code: 'expired', message: 'The task did not finish within tasks.maxAge.' },
};

export interface Transition {
  readonly record: TaskRecord;
  readonly entries: readonly LogBody[];
}

export interface Timing {
  readonly now: number;
  /** The wait before the first retry. */
  readonly backoff: number;
}

/** A task that takes its process down must not do so for ever. */
const MAX_CRASHES = 10;
const MAX_SOLO_CRASHES = 2;
const MAX_BACKOFF_MS = 300_000;

/** The task state machine: what an action makes of a task, or nothing if its state does not allow the action. */
export function transition(task: TaskRecord, action: Action, timing: Timing): Transition | undefined {
  const { state } = task;
  if (isFinal(state)) return undefined;
  const enter = (entry: Omit<StateEntry, 'type'>, changes?: Partial<TaskRecord>, ...before: LogBody[]) =>
    entered(task, entry, timing, changes, before);

  switch (action.type) {
    case 'call': {
      const { inherited = [], ...call } = action;
      return task.cursor === 0 ? { record: task, entries: [call, ...inherited] } : undefined;
    }
    case 'replace': {
      const { createdAt, followedVia } = task;
      return task.draft && { record: amend(action.record, { createdAt, followedVia }), entries: [] };
    }
    case 'continue': {
      const error = { code: 'canceled', message: `The call goes on as the task ${action.id}.` } as const;
      return (
        task.draft && enter({ state: 'canceled', error }, { continuedAs: action.id, followedVia: undefined })
      );
    }
    case 'enqueue':
      return state === 'queued' ? enter({ state: 'queued' }) : undefined;
    case 'hold': {
      if (state !== 'queued' && state !== 'running') return undefined;
      // Approvals that were given for another input do not count.
      const changed = task.heldInput !== undefined && task.heldInput !== action.digest;
      const held = {
        heldFor: action.approvals,
        metConditions: action.metConditions,
        heldInput: action.digest,
        ...(changed && { approvedBy: undefined, heldAgain: true }),
      };
      return enter({ state: 'awaiting_approval', input: action.input }, held);
    }
    case 'approve': {
      if (state !== 'awaiting_approval') return undefined;
      const approvedBy = [...(task.approvedBy ?? []), action.by];
      const decision = { type: 'decision', by: action.by.id, approved: true } as const;
      if (action.last) return enter({ state: 'queued' }, { approvedBy }, decision);
      return { record: amend(task, { approvedBy }), entries: [decision] };
    }
    case 'reject': {
      if (state !== 'awaiting_approval' && state !== 'queued') return undefined;
      const decision = action.by ? [{ type: 'decision', by: action.by.id, approved: false } as const] : [];
      return enter({ state: 'rejected', error: action.error }, {}, ...decision);
    }
    case 'start':
      return state === 'queued'
        ? enter({ state: 'running' }, { claim: action.claim, terms: action.terms })
        : undefined;
    case 'answer':
      return state === 'input_required' ? answered(task, action, timing) : undefined;
    case 'signal':
    case 'step':
    case 'wake': {
      const entries = action.type === 'wake' ? [] : [action];
      const counts = { wakeups: (task.wakeups ?? 0) + 1, signals: (task.signals ?? 0) + entries.length };
      if (isSuspended(task) && !needsOperator(task))
        return enter({ state: 'queued', reason: action.type }, counts, ...entries);
      return { record: amend(task, counts), entries };
    }
    case 'timer':
      return isSuspended(task)
        ? enter({ state: 'queued', reason: 'timer' }, { notBefore: task.wakeAt })
        : undefined;
    case 'resume': {
      const afresh = {
        isResumed: true,
        failures: 0,
        crashes: 0,
        soloCrashes: undefined,
        openSteps: undefined,
      } as const;
      return needsOperator(task) ? enter({ state: 'queued', reason: 'resumed' }, afresh) : undefined;
    }
    case 'watch':
      return { record: amend(task, { wakesParent: true }), entries: [] };
    case 'cancel':
      return enter({
        state: 'canceled',
        error: { code: 'canceled', message: action.message ?? 'The task was canceled.' },
        by: action.by,
      });
    case 'fail': {
      const { error, exception } = action;
      return enter({ state: 'failed', error, exception, mcp: storeExtras(error) });
    }
    case 'subscribe':
      return {
        record: amend(task, { followedVia: [...new Set([...(task.followedVia ?? []), action.shell])] }),
        entries: [],
      };
  }

  if (!task.claim) return undefined;
  switch (action.type) {
    case 'release':
      return enter({ state: 'queued', reason: 'released' });
    case 'append':
      return appended(task, task.claim, action);
    case 'complete':
      return enter({ state: 'completed', result: action.result });
    case 'ask': {
      const error = unknownOutcome(task, 'a question');
      if (error) return enter({ state: 'failed', error });
      const { questions, scope } = action;
      const sensitive = withSensitive(
        task,
        Object.values(questions).flatMap(({ schema }) => sensitiveFields(schema)),
      );
      return enter({ state: 'input_required', questions }, { questionScope: scope, sensitive });
    }
    case 'suspend': {
      const { waiting, wakeAt, wakeups } = action;
      if (task.wakeups !== wakeups) return enter({ state: 'queued', reason: 'wake' });
      // It got here without a crash, so it need not be started apart from other tasks each time that it wakes.
      return enter({ state: 'running', waiting }, { wakeAt, crashes: 0, soloCrashes: undefined });
    }
    case 'interrupt':
      return interrupted(task, action, timing);
  }
}

function entered(
  task: TaskRecord,
  entry: Omit<StateEntry, 'type'>,
  timing: Timing,
  changes: Partial<TaskRecord> = {},
  before: readonly LogBody[] = [],
): Transition {
  const { state, waiting, questions, error, exception } = entry;
  if (task.undoOf && error && state !== 'canceled') {
    const forOperator = { for: 'operator', message: error.message } as const;
    return entered(task, { state: 'running', waiting: forOperator, exception }, timing, changes, before);
  }
  const changedAt = Math.max(timing.now, task.changedAt);
  return {
    record: amend(
      task,
      {
        state,
        waiting,
        questions,
        error,
        changedAt,
        claim: undefined,
        notBefore: undefined,
        wakeAt: undefined,
        questionScope: undefined,
      },
      changes,
    ),
    entries: [...before, { type: 'state', ...entry }],
  };
}

function appended(task: TaskRecord, held: Claim, action: Action & { type: 'append' }): Transition {
  const { entries, solo, waiting, waitedMs, progress = task.progress } = action;
  const claim = { ...held, writes: held.writes + 1, solo, waitedMs };
  const openSteps = action.openSteps.length > 0 ? action.openSteps : undefined;
  const sensitive = withSensitive(
    task,
    entries.flatMap((entry) => (entry.type === 'expect' ? sensitiveFieldsOf(entry) : [])),
  );
  const hasUndo =
    task.hasUndo ?? (entries.some((entry) => entry.type === 'step' && entry.undoable) || undefined);
  const record = amend(task, { claim, openSteps, progress, waiting, sensitive, hasUndo });
  // As text, since a record that was read back has lost its undefined fields.
  if (JSON.stringify(waiting) === JSON.stringify(task.waiting)) return { record, entries };
  return { record, entries: [...entries, { type: 'state', state: 'running', waiting }] };
}

function withSensitive({ sensitive }: TaskRecord, fields: readonly string[]): TaskRecord['sensitive'] {
  return fields.length > 0 ? [...new Set([...(sensitive ?? []), ...fields])] : sensitive;
}

function answered(task: TaskRecord, answer: AnswerEntry, timing: Timing): Transition {
  const entry = { ...answer, scope: task.questionScope };
  const open = Object.entries(task.questions ?? {}).filter(
    ([key]) => !Object.hasOwn(answer.answers, key) && !answer.declined.includes(key),
  );
  if (open.length === 0) return entered(task, { state: 'queued', reason: 'answered' }, timing, {}, [entry]);
  const remaining = { state: 'input_required', questions: Object.fromEntries(open) } as const;
  const { questionScope, changedAt } = task;
  return entered(task, remaining, timing, { questionScope, changedAt }, [entry]);
}

function interrupted(task: TaskRecord, interruption: Interruption, timing: Timing): Transition {
  const { cause, exception } = interruption;
  const failures = task.failures + Number(cause === 'error' || cause === 'timeout');
  const crashes = task.crashes + Number(cause === 'crash');
  const soloCrashes = cause === 'crash' && task.claim?.solo ? (task.soloCrashes ?? 0) + 1 : task.soloCrashes;
  const crashesTooOften = crashes >= MAX_CRASHES || soloCrashes === MAX_SOLO_CRASHES;
  const mayRunAgain = task.terms.replayable && !task.openSteps;

  if (!mayRunAgain || failures >= task.terms.attempts || crashesTooOften) {
    const error = failureOf(task, interruption);
    return entered(task, { state: 'failed', error, reason: cause, exception }, timing, {
      failures,
      crashes,
    });
  }
  const delay = backoff(failures, { first: timing.backoff, longest: MAX_BACKOFF_MS });
  const notBefore = failures > task.failures ? timing.now + delay : undefined;
  return entered(task, { state: 'queued', reason: cause, exception }, timing, {
    failures,
    crashes,
    soloCrashes,
    notBefore,
  });
}

/** Why an interrupted call failed, once it will not run again. */
export function failureOf(
  task: Pick<TaskRecord, 'terms' | 'openSteps'>,
  interruption: Interruption,
): Failure {
  if (interruption.cause === 'error') return unknownOutcome(task, 'an error', true) ?? interruption.error;
  const unknown = unknownOutcome(task, `a ${interruption.cause}`);
  if (unknown) return unknown;
  return interruption.cause === 'timeout'
    ? { code: 'timeout', message: `The tool did not finish within its timeout of ${task.terms.timeout} ms.` }
    : { code: 'crashed', message: 'The process that ran the tool stopped, each time before it finished.' };
}

function unknownOutcome(
  { terms, openSteps }: Pick<TaskRecord, 'terms' | 'openSteps'>,
  cause: string,
  handlerEnded = false,
): Failure | undefined {
  const step = openSteps?.[0];
  if (step === undefined && (terms.replayable || handlerEnded)) return undefined;
  const work = step === undefined ? 'The tool' : `The step "${step}"`;
  return {
    code: 'outcome_unknown',
    message: `${work} was cut off by ${cause}. It may or may not have taken effect, so it was not run again.`,
  };
}
