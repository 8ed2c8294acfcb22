import type { Row } from './driver.js';

/** A batch is served in one go, so these bound how long it keeps others waiting. */
const MOST_REQUESTS = 128;
const MOST_CHARACTERS = 1 << 20;

interface Batch {
  readonly requests: string[];
  readonly waiters: { readonly resolve: (row: Row) => void; readonly reject: (error: unknown) => void }[];
  characters: number;
}

/** Sends the requests of one turn of the event loop as JSON arrays, and hands each its own answer. */
export class Batcher<Request> {
  private readonly batches: Batch[] = [];

  constructor(private readonly send: (batch: string) => Promise<readonly Row[]>) {}

  add(request: Request): Promise<Row> {
    return new Promise((resolve, reject) => {
      const json = JSON.stringify(request);
      const batch = this.batchWithRoom();
      batch.requests.push(json);
      batch.waiters.push({ resolve, reject });
      batch.characters += json.length;
    });
  }

  flush(): void {
    for (const { requests, waiters } of this.batches.splice(0)) {
      this.send(`[${requests.join()}]`).then(
        (rows) => rows.forEach((row, place) => waiters[place]?.resolve(row)),
        (error: unknown) => waiters.forEach(({ reject }) => reject(error)),
      );
    }
  }

  private batchWithRoom(): Batch {
    const last = this.batches.at(-1);
    if (!last) setImmediate(() => this.flush());
    else if (last.requests.length < MOST_REQUESTS && last.characters < MOST_CHARACTERS) return last;
    const batch = { requests: [], waiters: [], characters: 0 };
    this.batches.push(batch);
    return batch;
  }
}
