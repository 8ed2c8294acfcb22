import type { Entry } from '../catalog/entry.js';
import type { MiddlewareCall } from '../catalog/middleware.js';
import { describeIssues, TercetError, ToolError } from '../errors.js';
import { serialize } from '../schema/class/serialize.js';
import type { Execution, Next, StageOptions } from './execution.js';
import { checkChanged, encodeChecked } from './input.js';
import { attemptOf } from './pipeline.js';
import { Content, lastValueOf, ToolResult } from './result.js';

export function runMiddleware(next: Next, { entry, middleware }: StageOptions): Next {
  if (middleware.length === 0) return next;
  return (execution) => {
    const { ctx, input } = execution;
    const call: MiddlewareCall = {
      tool: entry.info.name,
      input: input as MiddlewareCall['input'],
      caller: ctx.caller,
      ctx,
    };
    execution.admittedJson = encodeChecked(input);
    let original: { content: Content; encoded: string } | undefined;
    let originalMessage: string | undefined;
    const dispatch = async (index: number): Promise<unknown> => {
      const current = middleware[index];
      if (current) return current.handler(call, () => dispatch(index + 1));
      execution.input = call.input;
      let returned: unknown;
      try {
        returned = await next(execution);
      } catch (error) {
        if (error instanceof ToolError) originalMessage = error.message;
        throw error;
      }
      if (returned instanceof Content && returned.mcp)
        original = { content: returned, encoded: ToolResult.from(returned).plainJson };
      // Mounted tools wrap even a plain value, and middleware should see the same for them as for local ones.
      const result = returned instanceof Content && returned.parts.length === 0 ? returned.value : returned;
      // Middleware that copies an instance would otherwise copy its excluded fields, and lose its class.
      return serialize(result);
    };
    if (!entry.info.mounted) return dispatch(0);
    // An upstream's extras may repeat what middleware took out of the result, so they stay only if it changed nothing.
    return dispatch(0).then(
      (result) =>
        original && ToolResult.from(result).plainJson === original.encoded ? original.content : result,
      (error: unknown) => {
        const isReworded = error instanceof ToolError && error.mcp && error.message !== originalMessage;
        throw isReworded ? new ToolError(error.message) : error;
      },
    );
  };
}

/** An input that was changed on its way must pass the schema and the conditions again, and is no longer what anyone approved. */
export function recheckInput(next: Next, { catalog, entry, isWrapped }: StageOptions): Next {
  if (!isWrapped) return next;
  const recheck = async (execution: Execution, json: string) => {
    const { call, admittedJson = '' } = execution;
    const changed = `${wrappersOf(entry)} changed the input of "${entry.info.name}"`;
    if (call.approvals.length > 0) {
      throw new TercetError(
        'forbidden',
        `${changed}. An approval holds only for the input that was approved.`,
      );
    }
    const checked = await checkChanged(entry, call.request.input, admittedJson, json);
    if (checked.issues)
      throw new Error(`${changed} to one that it forbids. ${describeIssues(checked.issues)}.`);
    const { whitelist } = catalog;
    const met = whitelist.checkConditions(attemptOf(call), checked.value);
    if (whitelist.approvalsFor(call.origin.caller, entry.info.name, met).length > 0)
      throw new TercetError('forbidden', `${changed} to one that needs an approval.`);
    execution.input = checked.value;
    return next(execution);
  };
  return (execution) => {
    const json = encodeChecked(execution.input);
    return json === execution.admittedJson ? next(execution) : recheck(execution, json);
  };
}

/** Middleware may call `next` again, as to retry, but never for a `write` tool and never for two at once. */
export function guardReentry(next: Next, { entry, isWrapped, beforeReentry }: StageOptions): Next {
  if (!isWrapped) return next;
  const again = `${wrappersOf(entry)} called next() again for "${entry.info.name}"`;
  return async (execution) => {
    if (execution.handler) {
      if (entry.info.effect === 'write') throw new Error(`${again}, but a write tool runs only once.`);
      if (execution.handler === 'running') throw new Error(`${again} while it was still running.`);
      beforeReentry(execution.ctx);
    }
    execution.handler = 'running';
    try {
      const returned = lastValueOf(next(execution));
      return returned instanceof Promise ? ((await returned) as unknown) : returned;
    } finally {
      execution.handler = 'finished';
    }
  };
}

/** Whatever gives up on a handler, as a timeout in an interceptor does, cannot stop it. So its write may yet happen. */
export function reportUnfinishedWrite(next: Next, { entry, isWrapped }: StageOptions): Next {
  if (!isWrapped || entry.info.effect !== 'write') return next;
  return async (execution) => {
    try {
      return await next(execution);
    } catch (cause) {
      if (execution.handler !== 'running') throw cause;
      execution.ctx.log.error({ err: cause }, 'The call failed while its handler was still running.');
      const message =
        'The call failed while the tool was still running. It may or may not have taken effect.';
      throw new TercetError('outcome_unknown', message, { cause });
    }
  };
}

function wrappersOf({ enhancers }: Entry): string {
  return enhancers ? 'Middleware, an interceptor or a pipe' : 'Middleware';
}
