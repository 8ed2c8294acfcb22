import { InFlight, TercetError, type Log } from '#core';
import { monotonic, TIMEOUT_MS } from './timing.js';

const TICK_MS = 50;

/** A longer gap between ticks is this process's own delay, and is not held against the store. */
const LONGEST_TICK_MS = 250;

/** An outage is over once nothing has failed for this long, so that a store that flaps is logged once. */
const CALM_MS = 2000;

interface Call {
  readonly since: number;
  readonly giveUp: () => void;
}

/** Bounds the wait for a store, turns its failures into `unavailable`, and logs each outage once. */
export class Health {
  private readonly calls = new InFlight<Call>();
  private ticker?: NodeJS.Timeout;
  private lastTick = 0;
  /** Milliseconds for which the event loop was free to hear an answer. */
  private attentive = 0;
  private lastFailure?: number;
  private logging = false;

  constructor(private readonly log: Log) {}

  /** Failures while a store opens or closes are not outages. */
  logOutages(logging: boolean): void {
    this.logging = logging;
  }

  guard<T>(answer: Promise<T>, onTimeout?: () => void): Promise<T> {
    return new Promise((resolve, reject) => {
      const call = this.watch(() => {
        reject(this.failed(new Error(`The store did not answer within ${TIMEOUT_MS} ms.`)));
        onTimeout?.();
      });
      answer.then(
        (value) => {
          this.calls.remove(call);
          resolve(value);
        },
        (error: unknown) => {
          if (this.calls.remove(call)) reject(this.failed(error));
        },
      );
    });
  }

  failed(cause: unknown): TercetError {
    if (this.logging && this.lastFailure === undefined) {
      this.log.error(
        { err: cause },
        'The store is unavailable. Calls that need it are refused until it is back.',
      );
    }
    this.lastFailure = monotonic();
    return new TercetError('unavailable', 'The store is unavailable. Try again shortly.', {
      cause,
      retryAfterMs: 1000,
    });
  }

  /** Only a write shows that an outage is over: a full or read-only store still serves reads. */
  wrote(): void {
    if (this.lastFailure === undefined || monotonic() - this.lastFailure < CALM_MS) return;
    this.lastFailure = undefined;
    if (this.logging) this.log.info('The store is available again.');
  }

  private watch(giveUp: () => void): number {
    if (!this.ticker) {
      this.lastTick = monotonic();
      this.ticker = setInterval(() => this.tick(), TICK_MS);
    }
    return this.calls.add({ since: this.attentive + this.sinceTick(), giveUp });
  }

  private tick(): void {
    this.attentive += this.sinceTick();
    this.lastTick = monotonic();
    for (const id of this.calls.ids()) {
      if (this.attentive - (this.calls.get(id)?.since ?? 0) < TIMEOUT_MS) return;
      this.calls.remove(id)?.giveUp();
    }
    clearInterval(this.ticker);
    this.ticker = undefined;
  }

  private sinceTick(): number {
    return Math.min(monotonic() - this.lastTick, LONGEST_TICK_MS);
  }
}
