import type { Row } from './driver.js';

/** A full batch is sent at once, so that the store works on it while this thread fills the next. */
const MAX_REQUESTS = 16;
const MAX_CHARACTERS = 1 << 20;

interface Batch<Request> {
  readonly requests: Request[];
  readonly waiters: { readonly resolve: (row: Row) => void; readonly reject: (error: unknown) => void }[];
  readonly scheduledFlush: NodeJS.Immediate;
  characters: number;
}

/** Sends the requests of one turn of the event loop together, and resolves each with its own row. */
export class Batcher<Request> {
  private batch?: Batch<Request>;

  constructor(private readonly send: (requests: readonly Request[]) => Promise<readonly Row[]>) {}

  /** @param characters How much text the request has, if that can be much. */
  add(request: Request, characters = 0): Promise<Row> {
    return new Promise((resolve, reject) => {
      const batch = (this.batch ??= {
        requests: [],
        waiters: [],
        scheduledFlush: setImmediate(this.flush),
        characters: 0,
      });
      batch.requests.push(request);
      batch.waiters.push({ resolve, reject });
      batch.characters += characters;
      if (batch.requests.length >= MAX_REQUESTS || batch.characters >= MAX_CHARACTERS) this.flush();
    });
  }

  readonly flush = (): void => {
    if (!this.batch) return;
    const { requests, waiters, scheduledFlush } = this.batch;
    this.batch = undefined;
    clearImmediate(scheduledFlush);
    this.send(requests).then(
      (rows) => rows.forEach((row, i) => waiters[i]?.resolve(row)),
      (error: unknown) => waiters.forEach(({ reject }) => reject(error)),
    );
  };
}
