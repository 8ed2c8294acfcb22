import { toTransportError, TransportError } from './errors.js';

export interface CircuitBreakerOptions {
  /** How many failures in a row open the circuit. The default is 5. */
  readonly maxFailures?: number;
  /** How long it stays open before one call is let through as a probe. The default is 10 s. */
  readonly openMs?: number;
  /** By default any `TransportError` is a failure, and an `OutboundError`, which becomes one. */
  readonly isFailure?: (error: unknown) => boolean;
}

const isTransportError = (error: unknown) => error instanceof TransportError;

const NOT_CALLED = 'The server has failed several times in a row, so it was not called. Try again soon.';

/** Stops calling a server that keeps failing, so that callers are told at once instead of after a timeout. */
export class CircuitBreaker {
  private readonly maxFailures: number;
  private readonly openMs: number;
  private readonly isFailure: (error: unknown) => boolean;
  private failures = 0;
  /** Set while the circuit is open. It is `Infinity` during a probe, so that other calls are still refused. */
  private probeAt?: number;

  constructor({
    maxFailures = 5,
    openMs = 10_000,
    isFailure = isTransportError,
  }: CircuitBreakerOptions = {}) {
    this.maxFailures = maxFailures;
    this.openMs = openMs;
    this.isFailure = isFailure;
  }

  get isClosed(): boolean {
    return this.probeAt === undefined;
  }

  /** @throws TransportError, without calling `work`, while the circuit is open. */
  async run<T>(work: () => Promise<T>): Promise<T> {
    const isProbe = this.admit();
    try {
      const result = await work();
      this.record(isProbe);
      return result;
    } catch (cause) {
      const error = toTransportError(cause);
      this.record(isProbe, error);
      throw error;
    }
  }

  /**
   * Lets a call through, and says whether it is the probe of an open circuit. Its end must be given to `record`.
   * @throws TransportError while the circuit is open.
   */
  admit(): boolean {
    if (this.probeAt === undefined) return false;
    if (performance.now() < this.probeAt) throw new TransportError(NOT_CALLED, false);
    this.probeAt = Infinity;
    return true;
  }

  /** @param error Absent if the call succeeded. */
  record(isProbe: boolean, error?: unknown): void {
    const hasFailed = error !== undefined && this.isFailure(error);
    if (isProbe) this.probeAt = hasFailed ? performance.now() + this.openMs : undefined;
    if (isProbe || error === undefined) this.failures = 0;
    else if (hasFailed && ++this.failures >= this.maxFailures)
      this.probeAt ??= performance.now() + this.openMs;
  }
}
