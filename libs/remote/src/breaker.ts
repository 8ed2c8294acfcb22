import { asFault, RemoteFault } from './fault.js';

export interface BreakerOptions {
  /** How many faults in a row open it. The default is 5. */
  readonly faults?: number;
  /** Milliseconds until one call is let through to try again. The default is 10 s. */
  readonly pause?: number;
}

const NOT_CALLED = 'The server has failed several times in a row, so it was not called. Try again soon.';

/** Stops calling a server that keeps failing, so that callers are told at once instead of after a timeout. */
export class Breaker {
  private readonly mostFaults: number;
  private readonly pause: number;
  private faults = 0;
  /** Set while it is open. It is `Infinity` during a trial, which no other call waits for or joins. */
  private trialAt?: number;

  constructor({ faults = 5, pause = 10_000 }: BreakerOptions = {}) {
    this.mostFaults = faults;
    this.pause = pause;
  }

  get isClosed(): boolean {
    return this.trialAt === undefined;
  }

  /**
   * Only a `RemoteFault` counts as a failure, and an `OutboundError`, which becomes one.
   * @throws RemoteFault, without calling `work`, while it is open.
   */
  async run<T>(work: () => Promise<T>): Promise<T> {
    if (this.trialAt !== undefined) return this.trial(work, this.trialAt);
    try {
      const result = await work();
      this.faults = 0;
      return result;
    } catch (cause) {
      const error = asFault(cause);
      if (error instanceof RemoteFault && ++this.faults >= this.mostFaults)
        this.trialAt ??= performance.now() + this.pause;
      throw error;
    }
  }

  private async trial<T>(work: () => Promise<T>, due: number): Promise<T> {
    if (performance.now() < due) throw new RemoteFault(NOT_CALLED, false);
    this.trialAt = Infinity;
    let error: unknown;
    try {
      return await work();
    } catch (cause) {
      error = asFault(cause);
      throw error;
    } finally {
      this.trialAt = error instanceof RemoteFault ? performance.now() + this.pause : undefined;
      this.faults = 0;
    }
  }
}
