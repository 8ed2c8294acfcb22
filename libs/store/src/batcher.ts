import type { Row } from './driver.js';

/** A batch is served in one go, so these bound how long it keeps others waiting. */
const MOST_REQUESTS = 128;
const MOST_CHARACTERS = 1 << 20;

interface Waiter {
  readonly resolve: (row: Row) => void;
  readonly reject: (error: unknown) => void;
}

/** Sends the requests of one turn of the event loop as one JSON array, and hands each its own answer. */
export class Batcher<Request> {
  private requests: string[] = [];
  private waiters: Waiter[] = [];
  private characters = 0;

  constructor(private readonly send: (batch: string) => Promise<readonly Row[]>) {}

  add(request: Request): Promise<Row> {
    return new Promise((resolve, reject) => {
      const json = JSON.stringify(request);
      if (this.requests.push(json) === 1) setImmediate(() => this.flush());
      this.waiters.push({ resolve, reject });
      this.characters += json.length;
      if (this.requests.length >= MOST_REQUESTS || this.characters >= MOST_CHARACTERS) this.flush();
    });
  }

  flush(): void {
    const { requests, waiters } = this;
    if (requests.length === 0) return;
    this.requests = [];
    this.waiters = [];
    this.characters = 0;
    this.send(`[${requests.join()}]`).then(
      (rows) => rows.forEach((row, place) => waiters[place]?.resolve(row)),
      (error: unknown) => waiters.forEach(({ reject }) => reject(error)),
    );
  }
}
