import type { Row } from './driver.js';

/** A full batch goes at once, so that the store works on it while this thread makes the next. */
const MOST_REQUESTS = 16;
const MOST_CHARACTERS = 1 << 20;

interface Batch {
  readonly requests: string[];
  readonly waiters: { readonly resolve: (row: Row) => void; readonly reject: (error: unknown) => void }[];
  readonly turnEnd: NodeJS.Immediate;
  characters: number;
}

/** Sends the requests of one turn of the event loop as JSON arrays, and hands each its own answer. */
export class Batcher<Request> {
  private batch?: Batch;

  constructor(private readonly send: (batch: string) => Promise<readonly Row[]>) {}

  add(request: Request): Promise<Row> {
    return new Promise((resolve, reject) => {
      const json = JSON.stringify(request);
      const batch = (this.batch ??= {
        requests: [],
        waiters: [],
        turnEnd: setImmediate(this.flush),
        characters: 0,
      });
      batch.requests.push(json);
      batch.waiters.push({ resolve, reject });
      batch.characters += json.length;
      if (batch.requests.length >= MOST_REQUESTS || batch.characters >= MOST_CHARACTERS) this.flush();
    });
  }

  readonly flush = (): void => {
    if (!this.batch) return;
    const { requests, waiters, turnEnd } = this.batch;
    this.batch = undefined;
    clearImmediate(turnEnd);
    this.send(`[${requests.join()}]`).then(
      (rows) => rows.forEach((row, place) => waiters[place]?.resolve(row)),
      (error: unknown) => waiters.forEach(({ reject }) => reject(error)),
    );
  };
}
