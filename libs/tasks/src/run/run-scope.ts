import { AsyncLocalStorage } from 'node:async_hooks';
import { LOG_MASK, Mask, type Call, type Log } from '#core';

/** What a run leaves with its callbacks. It empties this when it ends, as a pooled socket may keep it for long. */
export interface RunScope {
  readonly tool: string;
  /** Made on first use. It stays, as a callback may log after the run has ended. */
  mask?: Mask;

  run?: { failFromCallback(error: unknown): void };
}

/** Unset in an application that embeds Tercet, which keeps its own way of crashing and so need not pay for this. */
export const runScopes: { storage?: AsyncLocalStorage<RunScope> } = {};

/**
 * Has each run from now on mark the timers, sockets and promises that its handler makes. The function that this
 * returns takes an error that nothing caught, fails the run that it came from, and names that run's tool.
 */
export function trackCallbacks(): (error: unknown) => string | undefined {
  const storage = (runScopes.storage ??= new AsyncLocalStorage());
  return (error) => {
    const scope = storage.getStore();
    scope?.run?.failFromCallback(error);
    return scope?.tool;
  };
}

/** A run's own log. It hides whatever the scope's mask learns, then or later. */
export function logOf(scope: RunScope, parent: Log, { origin }: Call, taskId?: string): Log {
  const mask = (scope.mask ??= new Mask());
  return parent.child({ tool: scope.tool, requestId: origin.requestId, taskId, [LOG_MASK]: mask });
}

/** Keeps these fields, and the values that they have in `data`, out of all that is logged in a scope from now on. */
export function maskIn(scope: RunScope, fields: readonly string[], data: readonly unknown[]): void {
  if (fields.length > 0) (scope.mask ??= new Mask()).learn(fields, data);
}

/** The mask of the run from whose handler this is called. */
export function currentMask(): Mask | undefined {
  return runScopes.storage?.getStore()?.mask;
}
