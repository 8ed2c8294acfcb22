import type { Failure } from '#core';
import { isWaitName, startedEntry, startedName, toolCalledBy, type LogBody, type LogEntry } from './log.js';
import type { TaskRecord, Terms } from './record.js';
import { unfinishedCallsIn } from './undo.js';

/* When it is safe to run a task again, other than by the state machine's own retries. */

/** Whether a handler has been started for the task. A claim that was given back, or ended in a hold, started none. */
export function hasRun(log: readonly LogEntry[]): boolean {
  const states = log.filter((entry) => entry.type === 'state');
  return states.some(({ state }, index) => {
    const next = states[index + 1];
    return state === 'running' && next?.reason !== 'released' && next?.state !== 'awaiting_approval';
  });
}

/** With these, a mounted tool says that its request had no effect, and that the caller may send it again. */
export function isTurnedAway(error: Failure | undefined): boolean {
  return error?.code === 'tool_unavailable' || error?.code === 'rate_limited';
}

/** Whether a tool now says that what an earlier run did outside once-only steps may not be done twice. */
export function becameStricter(before: Terms, now: Terms): boolean {
  const becameWrite = now.effect === 'write' && before.effect !== undefined && before.effect !== 'write';
  return becameWrite || (before.replayable && !now.replayable);
}

export interface RetryPlan {
  /** Why an operator must check the other system first, and use force. Absent if a retry is safe. */
  readonly risk?: string;
  /** What the retry starts with, in place of doing it again. */
  readonly inherited: readonly LogBody[];
  /** The steps run again, and so need new keys. */
  readonly startsOver?: boolean;
}

/** Failures that the handler never saw, and so cannot have reacted to by undoing its steps. */
const UNSEEN_CODES = ['crashed', 'expired', 'tool_unavailable', 'invalid_input'];

/** Failures that cut work off at some unknown point. An error that a tool throws on purpose is its word that it stopped in time. */
const ABRUPT_CODES = [
  'internal',
  'too_large',
  'quota_exceeded',
  'timeout',
  'crashed',
  'canceled',
  'outcome_unknown',
];

/**
 * The one decision on an operator's retry, for the API, the command line and the console.
 * @param isUndone Whether any of its undos, or its `onAbandon`, may have run.
 */
export function planRetry(task: TaskRecord, log: readonly LogEntry[], isUndone: boolean): RetryPlan {
  const steps = log.filter((entry) => entry.type === 'step');
  const finished = steps
    .filter(({ name, thrown, started }) => !thrown && !started && !isWaitName(name))
    .map(({ name }) => name);
  const answers = log.filter((entry) => entry.type === 'answer');
  if (isUndone && (finished.length > 0 || task.hasUndo)) {
    const risk = "The task's steps were undone as far as its tool says how, and a retry runs them all again.";
    return { risk: task.terms.effect === 'read' ? undefined : risk, inherited: answers, startsOver: true };
  }

  // What came after a failure may have been the handler's answer to it, which a retry that succeeds never comes to.
  // And after a mismatch, force is the operator's word that the new steps are not the old ones.
  let isExpected = task.error?.code !== 'replay_mismatch';
  const inherited = log.flatMap((entry): LogBody[] => {
    if (entry.type !== 'step') return ['answer', 'expect', 'signal'].includes(entry.type) ? [entry] : [];
    const marks = { hadEffect: (isExpected && entry.hadEffect) || undefined, inside: entry.inside };
    if (!entry.thrown) return [{ ...entry, ...marks }];
    isExpected = false;
    return [startedEntry(entry.name, marks)];
  });
  if (mayHaveTakenEffect(task, log)) {
    const calls =
      unfinishedCallsIn(log).length > 0
        ? ' A called tool that did not complete runs all its steps again, with new keys.'
        : '';
    return { risk: `The task may have taken effect, so a retry could repeat it.${calls}`, inherited };
  }
  const code = task.error?.code ?? '';
  const wasUnseen = UNSEEN_CODES.includes(code) && !steps.some(({ thrown }) => thrown?.code === code);
  if (finished.length === 0 || task.terms.effect === 'read' || wasUnseen) return { inherited };
  const names = finished.slice(0, 5).map(describeStep).join(', ') + (finished.length > 5 ? ', …' : '');
  return {
    risk: `A retry skips the finished steps (${names}), which the tool may have undone when it failed.`,
    inherited,
  };
}

function describeStep(name: string): string {
  const tool = toolCalledBy(name);
  return tool ? `the call of ${tool}` : name;
}

function mayHaveTakenEffect({ error, terms, openSteps }: TaskRecord, log: readonly LogEntry[]): boolean {
  if (error?.code === 'outcome_unknown' || error?.code === 'replay_mismatch' || openSteps) return true;
  if (terms.effect === 'read' || !hasRun(log)) return false;
  const isAbrupt = (code = 'internal') => ABRUPT_CODES.includes(code);
  // Without steps, nothing says how far a write got.
  if (!terms.replayable && isAbrupt(error?.code)) return true;

  const steps = log.filter((entry) => entry.type === 'step');
  if (steps.some(({ thrown, idempotent }) => thrown && !idempotent && isAbrupt(thrown.code))) return true;
  // A called tool with no result on record would be called again. Release 0.1.0, which stored no `effect`, noted no calls.
  if (terms.nests && terms.effect === undefined) return true;
  const recorded = new Set(steps.filter(({ started }) => !started).map(({ name }) => startedName(name)));
  return steps.some(
    ({ name, started }) => started && name.startsWith(startedName('call ')) && !recorded.has(name),
  );
}
