/** What an exchange needs of an `AbortSignal`. */
export interface Signal {
  readonly reason: unknown;
  throwIfAborted(): void;
  addEventListener(type: 'abort', listener: () => void): void;
  removeEventListener(type: 'abort', listener: () => void): void;
}

/** Ends one exchange at a time. It stands in for an `AbortController`, which costs several microseconds to make and hear. */
export class Cutoff implements Signal {
  reason: unknown;
  private isCut = false;
  private listener?: () => void;

  cut(reason: unknown): void {
    this.isCut = true;
    this.reason = reason;
    this.listener?.();
  }

  throwIfAborted(): void {
    if (this.isCut) throw this.reason;
  }

  addEventListener(_type: 'abort', listener: () => void): void {
    this.listener = listener;
  }

  removeEventListener(_type: 'abort', listener: () => void): void {
    if (this.listener === listener) this.listener = undefined;
  }
}
