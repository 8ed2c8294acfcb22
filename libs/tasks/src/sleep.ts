import { LONGEST_TIMER } from '#core';
import type { Run } from './run.js';

/** `ctx.sleep`. */
export async function sleep(run: Run, ms: number): Promise<void> {
  const { leaving } = run.services.runs;
  const mayHandBack = () => run.call.entry.replayable && run.journal.holdsClaim;
  run.ensureLive();
  run.onWait?.();
  await new Promise<void>((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      run.signal.removeEventListener('abort', wake);
      leaving.removeEventListener('abort', onLeaving);
      resolve();
    };
    const onLeaving = () => mayHandBack() && wake();
    const timer = setTimeout(wake, Math.min(ms, LONGEST_TIMER));
    run.signal.addEventListener('abort', wake);
    if (leaving.aborted) onLeaving();
    else leaving.addEventListener('abort', onLeaving);
  });
  run.ensureLive();
  if (leaving.aborted && mayHandBack()) throw run.wind({ type: 'interrupt', cause: 'shutdown' });
}
