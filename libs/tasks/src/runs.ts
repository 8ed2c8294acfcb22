import { setTimeout as sleep } from 'node:timers/promises';
import type { Run } from './run.js';

const SHUTDOWN = { type: 'interrupt', cause: 'shutdown' } as const;
const LAST_WRITES = 2500;

/** The runs of this process. */
export class Runs {
  /** While true, a replayable task is handed back at its next step. */
  draining = false;
  /** Set when a commit that would have given this process a claim failed, and so may have been applied. */
  inDoubt = false;
  private readonly running = new Set<Run>();
  private readonly byToken = new Map<string, Run>();

  add(run: Run): void {
    this.running.add(run);
  }

  remove(run: Run): void {
    this.running.delete(run);
  }

  /** From before a run asks for its claim until its last write. */
  track(run: Run): void {
    this.byToken.set(run.journal.claim.token, run);
  }

  untrack(run: Run): void {
    this.byToken.delete(run.journal.claim.token);
  }

  holding(token: string): Run | undefined {
    return this.byToken.get(token);
  }

  get tracked(): Iterable<Run> {
    return this.byToken.values();
  }

  /**
   * Gives running work until `patience` runs out, and interrupts what is left.
   * @param handBackNow Interrupts at once what may be replayed, instead of waiting for its next step.
   */
  async drain(patience: number, handBackNow: boolean): Promise<void> {
    this.draining = true;
    await this.quiet(patience, (run) => {
      if (handBackNow && run.storing && run.call.entry.replayable && run.betweenSteps) run.end(SHUTDOWN);
    });
    for (const run of this.running) run.end(SHUTDOWN);
    await this.quiet(LAST_WRITES);
  }

  private async quiet(patience: number, visit?: (run: Run) => void): Promise<void> {
    const deadline = performance.now() + patience;
    while (this.running.size + this.byToken.size > 0 && performance.now() < deadline) {
      if (visit) this.running.forEach(visit);
      await sleep(10);
    }
  }
}
