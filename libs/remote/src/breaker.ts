import { BrokenCircuitError, circuitBreaker, CircuitState, ConsecutiveBreaker, handleType } from 'cockatiel';
import type { CircuitBreakerPolicy } from 'cockatiel';
import { asFault, RemoteFault } from './fault.js';

export interface BreakerOptions {
  /** How many faults in a row open it. The default is 5. */
  readonly faults?: number;
  /** Milliseconds until one call is let through to try again. The default is 10 s. */
  readonly pause?: number;
}

/** Stops calling a server that keeps failing, so that callers are told at once instead of after a timeout. */
export class Breaker {
  private readonly policy: CircuitBreakerPolicy;

  constructor({ faults = 5, pause = 10_000 }: BreakerOptions = {}) {
    this.policy = circuitBreaker(handleType(RemoteFault), {
      breaker: new ConsecutiveBreaker(faults),
      halfOpenAfter: pause,
    });
  }

  get isClosed(): boolean {
    return this.policy.state === CircuitState.Closed;
  }

  /**
   * Only a `RemoteFault` counts as a failure, and an `OutboundError`, which becomes one.
   * @throws RemoteFault, without calling `work`, while it is open.
   */
  async run<T>(work: () => Promise<T>): Promise<T> {
    // Cockatiel would hold other calls until the trial ends, which on a hung server is a whole timeout.
    if (this.policy.state === CircuitState.HalfOpen) throw open();
    try {
      return await this.policy.execute(() => work().catch(rethrowAsFault));
    } catch (error) {
      throw error instanceof BrokenCircuitError ? open() : error;
    }
  }
}

function rethrowAsFault(error: unknown): never {
  throw asFault(error);
}

function open(): RemoteFault {
  return new RemoteFault(
    'The server has failed several times in a row, so it was not called. Try again soon.',
    false,
  );
}
