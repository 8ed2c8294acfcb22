import type { Waiting } from './dialogue.js';

/** Making a call's signal is a good part of what the call costs, and most are over sooner than this. */
const UNWATCHED = 50;

/** Has `cancel` called if the waiting call ends early, until the function that it returns is called. */
export function cancelWith(ctx: Pick<Waiting, 'signal'>, cancel: (reason: unknown) => void): () => void {
  let signal: AbortSignal | undefined;
  const onAbort = () => cancel(signal?.reason);
  const timer = setTimeout(() => {
    signal = ctx.signal;
    if (signal.aborted) onAbort();
    else signal.addEventListener('abort', onAbort);
  }, UNWATCHED);
  return () => {
    clearTimeout(timer);
    signal?.removeEventListener('abort', onAbort);
  };
}
