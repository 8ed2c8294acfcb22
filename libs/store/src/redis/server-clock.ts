import { monotonic } from '../timing.js';

/** The server's time, which deadlines are given in because its clock need not agree with ours. */
export class ServerClock {
  private offset = -Infinity;

  /**
   * The server read `time` between `sent` and now, which bounds the offset on both sides. Moving it only as far
   * as the bounds demand keeps an answer that waited for a blocked event loop from setting the clock back.
   */
  observe(time: number, sent: number): void {
    this.offset = Math.min(Math.max(this.offset, time - monotonic()), time - sent);
  }

  at(moment: number): number {
    return Math.floor(moment + this.offset);
  }
}
