import { fromHttpException, internalError, TercetError, TransientError } from '#core';
import type { Call, Executor, Failure, Log, Mask } from '#core';
import { failureOf, type Ending, type Interruption } from '../model/machine.js';
import type { Exception, RunEntry } from '../model/log.js';
import { maskException } from '../model/masking.js';
import { termsOf } from '../model/record.js';
import { maskCallbacks } from '../model/signals.js';
import { stepValuesOf } from '../model/views.js';

export const CANCELED: Ending = {
  type: 'fail',
  error: { code: 'canceled', message: 'The call was canceled.' },
};
export const SHUTDOWN: Ending = { type: 'interrupt', cause: 'shutdown' };

/** Thrown into a handler whose run is over, and the reason of its signal. Catching it changes nothing. */
export class RunEnded extends Error {
  override name = 'RunEnded';
}

export function reasonFor(ending: Ending): RunEnded {
  if (ending.type === 'ask') return new RunEnded('The run ended to wait for an answer.');
  if (ending.type === 'interrupt') return new RunEnded(`The run was interrupted (${ending.cause}).`);
  if (ending.type === 'complete') return new RunEnded('The run has completed.');
  return new RunEnded(ending.type === 'fail' ? ending.error.message : 'The task goes back to wait.');
}

/**
 * How a run ends whose handler threw. An error that was not written for callers is logged, and kept for operators.
 * @param finalErrors Those that a retry would only throw again.
 */
export function endingAfter(
  thrown: unknown,
  run: { call: Call; log: Log },
  finalErrors?: Set<unknown>,
  mask?: Mask,
): Ending {
  const worded = fromHttpException(thrown);
  if (worded instanceof TercetError && !(worded instanceof TransientError))
    return {
      type: 'fail',
      error: asFailure(worded),
      exception: worded.cause ? exceptionOf(thrown, mask) : undefined,
    };
  run.log.error({ err: thrown }, 'The tool failed.');
  const error = worded instanceof TercetError ? asFailure(worded) : internalFailure(run.call);
  const isFinal = [thrown, (thrown as Error | undefined)?.cause].some((each) => finalErrors?.has(each));
  const exception = exceptionOf(thrown, mask);
  return isFinal
    ? { type: 'fail', error, exception }
    : { type: 'interrupt', cause: 'error', error, exception };
}

const MAX_CAUSES = 3;
const MAX_EXCEPTION_CHARS = 4000;

/** Like the log, it leaves out the error's other fields, which often hold a query's parameters or a credential. */
export function exceptionOf(thrown: unknown, mask?: Mask): Exception {
  const stacks = [];
  for (let error = thrown; error && stacks.length <= MAX_CAUSES; error = (error as Error).cause)
    stacks.push(textOf(error, 'stack') ?? textOf(error, 'message'));
  const message = textOf(thrown, 'message') ?? 'The tool threw something that is not an Error.';
  const stack = typeof thrown === 'object' ? stacks.filter(Boolean).join('\nCaused by: ') : '';
  // Masked before it is cut short, since half of a sensitive value would no longer be recognized.
  return maskException({ message, stack: stack || undefined }, (text) =>
    maskCallbacks(mask?.text(text) ?? text).slice(0, MAX_EXCEPTION_CHARS),
  );
}

/** Anything can be thrown. */
function textOf(thrown: unknown, field: 'message' | 'stack'): string | undefined {
  const text = typeof thrown === 'string' ? thrown : (Reflect.get(Object(thrown), field) as unknown);
  return typeof text === 'string' ? text : undefined;
}

/** Why a call failed that was interrupted before it was stored. */
export function cutOff(
  { entry }: Call,
  open: ReadonlySet<string> | undefined,
  interruption: Interruption,
): Failure {
  return failureOf({ terms: termsOf(entry), openSteps: open?.size ? [...open] : undefined }, interruption);
}

/** A call that is not stored has no undo to retry its `onAbandon`, so a failure of that is only logged. */
export function abandonUnstored(
  { id, call, writer, log }: { id: string; call: Call; writer: { buffered: readonly RunEntry[] }; log: Log },
  executor: Pick<Executor, 'abandon'>,
): void {
  executor
    .abandon(call.entry, stepValuesOf(writer.buffered), { caller: call.origin.caller, taskId: id })
    .catch((err: unknown) => log.warn({ err }, 'What a call began elsewhere could not be stopped.'));
}

export function internalFailure({ origin }: Call): Failure {
  return asFailure(internalError(origin.requestId));
}

function asFailure({ code, message, lacking, retryAfterMs, mcp }: TercetError): Failure {
  return {
    code,
    message: maskCallbacks(message),
    ...(lacking && { lacking }),
    ...(retryAfterMs && { retryAfterMs }),
    ...(mcp && { mcp }),
  };
}
