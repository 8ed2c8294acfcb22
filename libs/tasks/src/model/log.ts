import { decodeJson, encodeJson, sensitiveFields } from '#core';
import type {
  ErrorDetails,
  Failure,
  Json,
  JsonObject,
  JsonSchema,
  McpExtras,
  Part,
  Progress,
  Questions,
  TaskState,
  Waiting,
} from '#core';

/* The entries of a task's log. Like its record, they are the stored format, and a change to them needs a migration. */

export interface StoredResult {
  readonly json?: string;
  readonly parts: readonly Part[];
  readonly mcp?: McpExtras;
}

/** The images and `_meta` of a mounted tool's error. They may be large, so they are only in the entry, as its `mcp`. */
export function storeExtras({ mcp }: Failure & Pick<ErrorDetails, 'mcp'>): McpExtras | undefined {
  return mcp && { members: encodeJson(mcp()) };
}

export function restoreExtras({ members }: McpExtras = {}): ErrorDetails['mcp'] {
  return members === undefined ? undefined : () => decodeJson(members) as JsonObject;
}

export interface StepEntry extends Partial<StoredResult> {
  readonly type: 'step';
  readonly name: string;
  /** Present if the step threw. Without a code, it was not an error written for callers. */
  readonly thrown?: Partial<Failure> & {
    readonly message: string;
    readonly fields?: JsonObject;
    /** It was one of Nest's `HttpException`s, with this status. */
    readonly httpStatus?: number;
  };
  /** It may have had an effect, so a replay must come to it before it begins any new one. */
  readonly hadEffect?: boolean;
  /** With `hadEffect`: the steps that it was inside, outermost first. A replay that skips one of them skips it too. */
  readonly inside?: readonly string[];
  /** An idempotent step that threw. That is recorded only when the handler goes on to an effect. */
  readonly idempotent?: boolean;
  /** No step, but the note that one was begun and may be begun again. Its name comes from `startedName`. */
  readonly started?: boolean;
  /** It has an `undo`. With `started`, it also says that the step has not ended. */
  readonly undoable?: boolean;
  /** With `started`, for a sleep or a wait for a signal. */
  readonly timer?: RecordedTimer;
  /** The name of the signal that is this step's result. */
  readonly signal?: string;
}

export interface RecordedTimer {
  readonly startedAt: number;
  readonly ms: number;
  /** For a sleep: how many the handler had begun before it, short ones included. */
  readonly position?: number;
}

/** Says what a signal must look like, once the handler waits for it or has made a URL for it. */
export interface ExpectEntry {
  readonly type: 'expect';
  readonly name: string;
  readonly schema?: JsonSchema;
  /** The secret part of its callback URL, so that it can be masked wherever the handler puts it. */
  readonly callbackToken?: string;
}

export interface SignalEntry {
  readonly type: 'signal';
  readonly name: string;
  readonly json: string;
}

export const CALLBACK_TOKEN = 'callbackToken' satisfies keyof ExpectEntry;

/** The fields that an expected signal makes sensitive. */
export function sensitiveFieldsOf({ schema, callbackToken }: Partial<ExpectEntry>): string[] {
  return [...(schema ? sensitiveFields(schema) : []), ...(callbackToken ? [CALLBACK_TOKEN] : [])];
}

export const startedName = (step: string) => `started ${step}`;

/** A recorded wait is a step, under the name of the method that began it. */
export const waitName = (method: 'sleep' | 'waitFor', key: string | number) => `ctx.${method} ${key}`;
export const isWaitName = (step: string) => /^ctx\.(?:sleep|waitFor) /.test(step);

/** A `ctx.call` is a step too. The digest is of its input, and the occurrence tells equal calls apart. */
export const callName = (tool: string, digest: string, occurrence: number) =>
  `call ${tool} ${digest} ${occurrence}`;
export const toolCalledBy = (step: string) => /^call (\S+) [\w-]{22} \d+$/.exec(step)?.[1];

export function startedEntry(
  step: string,
  marks: Pick<StepEntry, 'hadEffect' | 'inside' | 'timer' | 'undoable'>,
): StepEntry {
  return { type: 'step', name: startedName(step), started: true, ...marks };
}

export interface AnswerEntry {
  readonly type: 'answer';
  readonly scope?: string;
  readonly answers: Readonly<Record<string, Json>>;
  readonly declined: readonly string[];
  readonly message?: Json;
}

/** What a handler threw, as a developer needs it. It is for operators: callers get only the `Failure`. */
export interface Exception {
  readonly message: string;
  /** With those of its causes. */
  readonly stack?: string;
}

export interface StateEntry {
  readonly type: 'state';
  readonly state: TaskState;
  readonly waiting?: Waiting;
  readonly questions?: Questions;
  readonly result?: StoredResult;
  readonly error?: Failure;
  /** With `error`. */
  readonly mcp?: McpExtras;
  /** With `awaiting_approval`: the checked input, encoded. */
  readonly input?: string;
  /** For operators: why the task went back to the queue, or what cut its last attempt off. */
  readonly reason?: string;
  /** What ended the attempt before this state. */
  readonly exception?: Exception;
  /** For operators: who canceled it, if a caller or an operator did. */
  readonly by?: string;
}

/** What a run adds to the log. */
export type RunEntry =
  | StepEntry
  | ExpectEntry
  /** Nest's guards let the call through, and put this JSON on its request. */
  | { readonly type: 'guards'; readonly added: string }
  | { readonly type: 'progress'; readonly progress: Progress }
  | { readonly type: 'output'; readonly parts: readonly Part[] };

export type LogBody =
  | { readonly type: 'call'; readonly input: string; readonly message?: Json }
  | { readonly type: 'decision'; readonly by: string; readonly approved: boolean }
  | AnswerEntry
  | SignalEntry
  | StateEntry
  | RunEntry;

/** The first entry is the call, unless the task ended as a draft, and the last entry of a finished task its final state. */
export type LogEntry = LogBody & { readonly at: number };
