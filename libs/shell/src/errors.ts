import { TercetError, type ErrorCode, type Failure } from '#core';

/** Whether something that was thrown is one of our errors, with any of these codes. */
export function hasCode(error: unknown, ...codes: ErrorCode[]): error is TercetError {
  return error instanceof TercetError && codes.includes(error.code);
}

/** A tool's failure as an error to throw, for a protocol that does not tell it from a refusal. */
export function toError({ code, message }: Failure): TercetError {
  return new TercetError(code, message);
}
