import { isFinal } from '#core';
import type {
  Approvals,
  Caller,
  Effect,
  Entry,
  Failure,
  Progress,
  Question,
  Questions,
  TaskState,
  Waiting,
} from '#core';
import type { LogBody } from './log.js';

/**
 * A task's stored record. It is rewritten by every change, so it stays small: input, steps, answers and the
 * result are in the log. This file is the stored format, and a change to it needs a migration.
 */
export interface TaskRecord {
  readonly id: string;
  readonly tool: string;
  readonly caller: StoredCaller;
  /** Set if its caller has no tenant, though others had one when it was stored. */
  readonly outsideTenants?: true;
  readonly shell: string;
  /** The one of `endpoints` that it came through. It is kept only if the task may call other tools. */
  readonly endpoint?: string;
  readonly requestId: string;
  readonly contextId?: string;
  readonly abilities?: readonly Question['kind'][];
  readonly traceparent?: string;
  /** A digest of the tool and the input, where the task has an idempotency key. */
  readonly fingerprint?: string;
  /** Set where `ctx.call` made the task. Such a task is hidden from the caller. */
  readonly parent?: { readonly id: string; readonly depth: number; readonly asCaller?: true };
  /** Set while it has no call. See draft.ts. */
  readonly draft?: true;
  /** The task that a draft's call became, where an idempotency key gave that another id. */
  readonly continuedAs?: string;
  readonly retryOf?: string;
  /** The task whose step keys it uses, if not its own. */
  readonly keysOf?: string;
  /** The tool's `version` when the call was made, unless that was 1. */
  readonly version?: number;
  /** Set once a step that has an `undo` was begun. */
  readonly hasUndo?: true;
  /** The failed or canceled task whose steps this one undoes. See undo.ts. */
  readonly undoOf?: string;
  /** Set on an undo once an operator has told it to go on. */
  readonly isResumed?: true;
  /** The operator who asked for this retry, or for its parent's. */
  readonly retriedBy?: string;
  readonly terms: Terms;
  /** The names of the `sensitive` fields of its tool and of its questions, for processes that lack the tool. */
  readonly sensitive?: readonly string[];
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
  /** The crashes that came while it ran apart from other tasks, and so were probably its own doing. */
  readonly soloCrashes?: number;
  /** When a retry, or the end of a wait, is due. */
  readonly notBefore?: number;
  /** A `running` task that has none is suspended: it waits in the store, and no process has it in memory. */
  readonly claim?: Claim;
  readonly waiting?: Waiting;
  /** When a suspended task is replayed, if nothing wakes it sooner. */
  readonly wakeAt?: number;
  /** Counts its signals and the news from its called tasks, so that a run cannot be suspended past one. */
  readonly wakeups?: number;
  /** How many of its log's entries are signals. */
  readonly signals?: number;
  /** Set once its parent may be suspended, and so has to be woken. */
  readonly wakesParent?: true;
  /** The first few of the steps that may not run twice, started and not finished. */
  readonly openSteps?: readonly string[];
  readonly progress?: Progress;
  readonly questions?: Questions;
  /** Set while the questions are those of a called tool, whose keys may equal the handler's own. */
  readonly questionScope?: string;
  /** The approvals that it was last held for. */
  readonly heldFor?: Approvals;
  /** The rules' conditions that its input met then. Approvers go by these, and the worker evaluates them again. */
  readonly metConditions?: readonly string[];
  /** A digest of the checked input that approvers are shown. */
  readonly heldInput?: string;
  /** Set once approval has been asked again because that input changed. */
  readonly heldAgain?: boolean;
  readonly approvedBy?: readonly StoredCaller[];
  readonly error?: Failure;
  /** The shells that have a subscription to this task's events. */
  readonly followedVia?: readonly string[];
  /** The ids of the secrets under which any of it is encrypted. */
  readonly encryptedWith?: readonly string[];
}

/** Release 0.1.0 stored callers without claims. */
export type StoredCaller = Omit<Caller, 'claims'> & Partial<Pick<Caller, 'claims'>>;

export function toCaller(stored: StoredCaller): Caller {
  return stored.claims ? (stored as Caller) : { ...stored, claims: {} };
}

/** Whether a task is listed under its tenant, or under having none. It is not if it was stored before there were tenants. */
export function isPartitioned({ caller, outsideTenants }: TaskRecord): boolean {
  return caller.tenant !== undefined || outsideTenants === true;
}

/** A called task may be of a tool that its caller must not know of, and an undo is for operators to steer. */
export function isHidden({ parent, undoOf }: TaskRecord): boolean {
  return parent !== undefined || undoOf !== undefined;
}

export function isSuspended({ state, claim }: TaskRecord): boolean {
  return state === 'running' && !claim;
}

/** Nothing else can wake such a task, so it alone is suspended without a `wakeAt`. */
export function needsOperator(task: TaskRecord): boolean {
  return isSuspended(task) && task.wakeAt === undefined;
}

/** Whether it waits for an approval: its own, or that of a task that it called. */
export function isHeld({ state, waiting }: TaskRecord): boolean {
  return state === 'awaiting_approval' || waiting?.for === 'approval';
}

/** Whether a called task needs its parent to act, or to say something else about what it waits for. */
export function hasNewsForParent(task: TaskRecord, wasHeld: boolean): boolean {
  return isFinal(task.state) || task.state === 'input_required' || isHeld(task) !== wasHeld;
}

/** What the tool's definition said when the task last started, for processes that lack the tool. */
export interface Terms {
  readonly effect?: Effect;
  readonly replayable: boolean;
  readonly attempts: number;
  readonly timeout: number;
  readonly concurrency?: number;
  /** Whether it may call other tools. */
  readonly nests?: boolean;
  /** Whether it has an `onAbandon`. */
  readonly tidies?: boolean;
}

/** Which run may write to a running task. Every other run's writes are refused. */
export interface Claim {
  readonly process: string;
  readonly token: string;
  /** How many writes the run has made, so that it can tell whether an unacknowledged one arrived. */
  readonly writes: number;
  /** Set while its worker starts nothing else, to find out whether this is the task that crashes it. */
  readonly solo?: boolean;
  /** How long the run has spent in recorded waits, which does not count toward its timeout. */
  readonly waitedMs?: number;
}

export function termsOf({ info, replayable, attempts, timeout, concurrency, uses, onAbandon }: Entry): Terms {
  return {
    effect: info.effect,
    replayable,
    attempts,
    timeout,
    concurrency,
    nests: uses.length > 0 || info.usesCallerTools,
    tidies: onAbandon && true,
  };
}

/** Whether release 0.1.0 would mishandle a task after a change that leaves this record and adds these entries. */
export function needsNewFormat(task: TaskRecord, entries: readonly LogBody[]): boolean {
  const isNew = (entry: LogBody) => entry.type === 'expect' || (entry.type === 'step' && entry.timer);
  const { waiting, wakeups, wakesParent, version, hasUndo, undoOf, parent } = task;
  return (
    (waiting ?? wakeups ?? wakesParent ?? version ?? hasUndo ?? undoOf ?? parent?.asCaller) !== undefined ||
    entries.some(isNew)
  );
}

/** The fields that every task starts with. */
export function initialFields(now: number) {
  return {
    state: 'queued',
    createdAt: now,
    changedAt: now,
    cursor: 0,
    bytes: 0,
    failures: 0,
    crashes: 0,
  } as const;
}

/** Every field of a record, the optional ones included, so that the compiler notices one that is left out. */
type AllFields = { [Field in keyof Required<TaskRecord>]: TaskRecord[Field] };

/**
 * `{ ...task, ...changes }`, several times faster. Records come from JSON in many shapes, and spreading those was the
 * largest single cost of a task. This gives V8 one shape for them all.
 */
export function amend(task: TaskRecord, ...changes: Partial<TaskRecord>[]): TaskRecord {
  const copy: AllFields = {
    id: task.id,
    tool: task.tool,
    caller: task.caller,
    outsideTenants: task.outsideTenants,
    shell: task.shell,
    endpoint: task.endpoint,
    requestId: task.requestId,
    contextId: task.contextId,
    abilities: task.abilities,
    traceparent: task.traceparent,
    fingerprint: task.fingerprint,
    parent: task.parent,
    draft: task.draft,
    continuedAs: task.continuedAs,
    retryOf: task.retryOf,
    keysOf: task.keysOf,
    version: task.version,
    hasUndo: task.hasUndo,
    undoOf: task.undoOf,
    isResumed: task.isResumed,
    retriedBy: task.retriedBy,
    terms: task.terms,
    sensitive: task.sensitive,
    priority: task.priority,
    state: task.state,
    createdAt: task.createdAt,
    changedAt: task.changedAt,
    cursor: task.cursor,
    firstOutput: task.firstOutput,
    bytes: task.bytes,
    failures: task.failures,
    crashes: task.crashes,
    soloCrashes: task.soloCrashes,
    notBefore: task.notBefore,
    claim: task.claim,
    waiting: task.waiting,
    wakeAt: task.wakeAt,
    wakeups: task.wakeups,
    signals: task.signals,
    wakesParent: task.wakesParent,
    openSteps: task.openSteps,
    progress: task.progress,
    questions: task.questions,
    questionScope: task.questionScope,
    heldFor: task.heldFor,
    metConditions: task.metConditions,
    heldInput: task.heldInput,
    heldAgain: task.heldAgain,
    approvedBy: task.approvedBy,
    error: task.error,
    followedVia: task.followedVia,
    encryptedWith: task.encryptedWith,
  };
  for (const change of changes) Object.assign(copy, change);
  return copy;
}
