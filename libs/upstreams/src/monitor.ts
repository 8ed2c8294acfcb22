import { serverFault, toTransportError, TransportError } from '#clients';
import { messageOf, type Caller, type Log } from '#core';
import type { SkippedTool, UpstreamSpec } from './adapter.js';
import { Breakers } from './breakers.js';
import type { Redactor } from './redactor.js';

/** How one upstream is doing in this process, as plain JSON for operators. Tools have their mounted names. */
export interface UpstreamHealth extends Pick<UpstreamSpec, 'name' | 'kind'> {
  /** It is `down` while it cannot be listed, while it cannot be reached, and while all its calls fail. */
  readonly state: 'connecting' | 'up' | 'down';
  /** Since this process started. */
  readonly calls: number;
  /** Those that failed through a fault of the upstream or of its credentials, and not of the request. */
  readonly failedCalls: number;
  /** Resources and prompts too. */
  readonly tools: readonly string[];
  /** Those that a rule or a `uses` names, but that are missing from the lock file or differ from it. */
  readonly withheld: readonly SkippedTool[];
  /** Those that cannot be served. */
  readonly skipped: readonly SkippedTool[];
  /** It may name addresses, but never a credential. `at` is in milliseconds since the epoch. */
  readonly lastError?: { readonly message: string; readonly at: number };
}

/**
 * After this many failed calls in a row it is reported as down, until one succeeds or none has failed for a while.
 * Calls are still sent: a caller who can cause a 500 must not be able to shut the others out.
 */
const FAILING = { calls: 5, forMs: 2 * 60_000 };

/** Tracks and logs one upstream's health, from how its listings and calls turn out. */
export class Monitor {
  /** By its listings alone. */
  state: UpstreamHealth['state'] = 'connecting';
  callsUnderWay = 0;
  private breakers = new Breakers();
  private lastError?: UpstreamHealth['lastError'];
  private readonly calls = { all: 0, failed: 0, failedInARow: 0, lastFailedAt: 0 };

  /** @param onRefusedCall Called when a call did not reach an upstream that was thought to be up. */
  constructor(
    private readonly log: Log,
    private readonly redactor: Redactor,
    private readonly onRefusedCall: () => void,
  ) {}

  get report(): Pick<UpstreamHealth, 'state' | 'calls' | 'failedCalls' | 'lastError'> {
    const { all, failed, failedInARow, lastFailedAt } = this.calls;
    const isFailing = failedInARow >= FAILING.calls && performance.now() - lastFailedAt < FAILING.forMs;
    const state = this.breakers.isReachable && !isFailing ? this.state : 'down';
    return { state, calls: all, failedCalls: failed, lastError: this.lastError };
  }

  markUp(tools: number): void {
    if (this.state === 'up') return;
    this.log.info({ tools }, 'The upstream is up.');
    this.state = 'up';
    this.breakers = new Breakers();
    this.calls.failedInARow = 0;
  }

  /** Logs the message, unless it is down for that reason already. */
  markDown(cause: unknown, message: string): void {
    const earlier = this.state === 'down' && this.lastError?.message;
    const reason = this.recordError(cause);
    if (reason !== earlier) this.log.warn({ reason }, message);
    this.state = 'down';
  }

  /** Makes a call, unless a circuit breaker is open. */
  async run<T>(tool: string, caller: Caller, work: () => Promise<T>): Promise<T> {
    let record: ReturnType<Breakers['admit']> | undefined;
    this.callsUnderWay++;
    try {
      record = this.breakers.admit(tool, caller);
      const result = await work();
      record();
      this.countCall();
      return result;
    } catch (cause) {
      const error = toTransportError(cause);
      record?.(error);
      this.countCall(serverFault(error));
      if (error instanceof TransportError && record) {
        this.log.warn({ reason: this.recordError(error) }, 'A call to the upstream failed.');
        if (!error.mayHaveRun && this.state === 'up') this.onRefusedCall();
      }
      throw error;
    } finally {
      this.callsUnderWay--;
    }
  }

  private countCall(fault?: string): void {
    const { calls } = this;
    calls.all++;
    calls.failedInARow = fault === undefined ? 0 : calls.failedInARow + 1;
    if (fault === undefined) return;
    calls.failed++;
    calls.lastFailedAt = performance.now();
    if (calls.failedInARow === FAILING.calls && this.breakers.isReachable)
      this.log.warn({ reason: this.recordError(new Error(fault)) }, 'Calls to the upstream keep failing.');
  }

  private recordError(error: unknown): string {
    let root = error as NodeJS.ErrnoException;
    while (root.cause instanceof Error) root = root.cause;
    const detail = root.syscall && root !== error ? ` (${root.message})` : '';
    this.lastError = { message: this.redactor.forLog(messageOf(error) + detail), at: Date.now() };
    return this.lastError.message;
  }
}
