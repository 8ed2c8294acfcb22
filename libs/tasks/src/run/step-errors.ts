import { HttpException } from '@nestjs/common';
import { fromHttpException, httpMessageOf, restoreHttpException, TransientError } from '#core';
import { errorOf, messageOf, TercetError, ToolError, type JsonObject } from '#core';
import { restoreExtras, storeExtras, type StepEntry } from '../model/log.js';

export type RecordedError = Required<Pick<StepEntry, 'thrown'>> & Pick<StepEntry, 'mcp'>;

/** What a handler branches on. HTTP clients give their code as a status. */
const KEPT_FIELDS = ['name', 'code', 'status', 'statusCode', 'retryAfterMs'];

/** What is kept of an error that a step threw. Its other fields often hold a query's parameters or a credential. */
export function recordError(error: unknown): RecordedError {
  const fields = KEPT_FIELDS.map((key) => [key, Reflect.get(Object(error), key) as unknown] as const).filter(
    ([, value]) => typeof value === 'string' || Number.isFinite(value),
  );
  const isHttp = error instanceof HttpException;
  const worded = fromHttpException(error);
  const thrown = {
    code: worded instanceof TercetError && !(worded instanceof TransientError) ? worded.code : undefined,
    message: isHttp ? httpMessageOf(error) : messageOf(error),
    fields: Object.fromEntries(fields) as JsonObject,
    httpStatus: isHttp ? error.getStatus() : undefined,
  };
  return { thrown, mcp: error instanceof ToolError ? storeExtras(error) : undefined };
}

/** The error that the handler gets for it, on the first run as on every replay. */
export function restoreError(recorded: RecordedError): Error {
  const { fields = {} } = recorded.thrown;
  const error = createError(recorded);
  for (const [key, value] of Object.entries(fields)) {
    Object.defineProperty(error, key, { value, enumerable: true, writable: true, configurable: true });
  }
  return error;
}

function createError({ thrown: { code, message, fields, httpStatus }, mcp }: RecordedError): Error {
  if (mcp) return new ToolError(message, { mcp: restoreExtras(mcp) });
  if (httpStatus) return restoreHttpException(fields?.name, message, httpStatus);
  return code ? errorOf({ code, message }) : new Error(message);
}
