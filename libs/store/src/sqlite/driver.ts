import { once } from 'node:events';
import { chmod, mkdir, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Worker } from 'node:worker_threads';
import { InFlight, messageOf, SetupError, type Consumer } from '#core';
import { Batcher } from '../batcher.js';
import { charactersOf } from '../driver.js';
import type { Driver, Job, DriverContext, Query, Row, EncodedChange, StoreOptions } from '../driver.js';
import { startThread } from '../thread.js';
import { monotonicNow, WRITE_DEADLINE_MS } from '../timing.js';
import type {
  Batch,
  Control,
  Delivery,
  OpenResult,
  Read,
  WriterEvent,
  WriterRequest,
  Write,
} from './protocol.js';
import { fileSizeLimit } from './room.js';

/** A writer that waits to be told which file to open, and until then does not keep the process alive. */
function startWriter() {
  const writer = startThread('sqlite/writer');
  const opened = once(writer, 'message') as Promise<[OpenResult]>;
  // A thread that cannot start is reported when the store is opened.
  opened.catch(() => undefined);
  writer.unref();
  return { writer, opened };
}

let prepared: ReturnType<typeof startWriter> | undefined;

/** Starts the thread of the next store that is opened, so that it loads while the main thread does. */
export function prepare(): void {
  prepared ??= startWriter();
}

export async function openDriver({ location }: StoreOptions, context: DriverContext): Promise<Driver> {
  const cannotOpen = (problem: string) => new SetupError(`Cannot open the store at ${location}: ${problem}.`);
  await createPrivateFile(location).catch((error: unknown) => {
    throw cannotOpen(`${messageOf(error)}. Set "store" to a file that this user may write`);
  });
  const { writer, opened } = prepared ?? startWriter();
  prepared = undefined;
  writer.ref();
  writer.postMessage(location);
  const [problem] = await opened;
  if (problem !== null) throw cannotOpen(problem);
  return new SqliteDriver(writer, context);
}

/** Creates the file, if need be, so that only this user can read it. SQLite gives its -wal and -shm files the same mode. */
async function createPrivateFile(path: string): Promise<void> {
  const folder = dirname(path);
  if (await mkdir(folder, { recursive: true, mode: 0o700 }))
    await writeFile(join(folder, '.gitignore'), '*\n');
  try {
    // An existing file is never opened here: closing it would drop the locks that SQLite holds in this process.
    await writeFile(path, '', { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    const existing = await stat(path);
    if (!existing.isFile()) throw new Error('it is not a file', { cause: error });
    if (existing.size === 0) await chmod(path, 0o600);
  }
}

interface Pending {
  readonly resolve: (rows: readonly Row[]) => void;
  readonly reject: (error: Error) => void;
}

/** The main thread's side of the SQLite store: it passes batches to the writer thread and handles its events. */
class SqliteDriver implements Driver {
  readonly isLocal = true;
  readonly maxBytes = fileSizeLimit();
  isNearlyFull = false;
  private readonly reads = new Batcher<Read>((requests) => this.send('read', requests));
  private readonly writes = new Batcher<Write>((requests) => this.send('write', requests));
  private readonly controls = new Batcher<Control>((requests) => this.send('control', requests));
  private readonly pending = new InFlight<Pending>();
  private readonly consumers: ((id: string) => Promise<void>)[] = [];
  private closed = false;

  constructor(
    private readonly writer: Worker,
    private readonly context: DriverContext,
  ) {
    writer.on('message', (events: WriterEvent[]) => events.forEach((event) => this.onEvent(event)));
  }

  commit(changes: readonly EncodedChange[]): Promise<Row> {
    return this.writes.add({ op: 'commit', changes }, charactersOf(changes));
  }

  read(query: Query): Promise<Row> {
    return this.reads.add(query);
  }

  subscribe(channel: string): Promise<unknown> {
    return this.reads.add({ op: 'subscribe', channel });
  }

  unsubscribe(channel: string): void {
    void this.control({ op: 'unsubscribe', channel });
  }

  enqueue(job: Job): Promise<unknown> {
    return this.writes.add({ op: 'enqueue', ...job });
  }

  consume(queue: string, deliver: (id: string) => Promise<void>, concurrency: number): Consumer {
    const consumer = this.consumers.push(deliver) - 1;
    void this.control({ op: 'consume', consumer, queue, concurrency });
    return { stop: () => this.control({ op: 'stop', consumer }) };
  }

  announce(id: string, description: string): Promise<unknown> {
    return this.writes.add({ op: 'announce', id, description });
  }

  raiseFormat(): Promise<unknown> {
    return this.writes.add({ op: 'raiseFormat' });
  }

  /** All processes that share a file are on one machine, and have its clock. */
  now(): number {
    return Date.now();
  }

  async close(): Promise<void> {
    for (const batcher of [this.controls, this.reads, this.writes]) batcher.flush();
    this.closed = true;
    this.writer.postMessage('close' satisfies WriterRequest);
    await once(this.writer, 'exit');
  }

  /** The writer applies a control request however late it is, so a timeout here is not a failure. */
  private async control(request: Control): Promise<void> {
    await this.controls.add(request).catch(() => undefined);
  }

  private send(kind: Batch['kind'], requests: Batch['requests']): Promise<readonly Row[]> {
    // Keeps the order: the end of a delivery must precede a new job with its id, and an unsubscribe a new subscribe.
    if (kind !== 'control') this.controls.flush();
    return this.context.health.track(
      new Promise((resolve, reject) => {
        if (this.closed) throw new Error('The store is closed.');
        const id = this.pending.add({ resolve, reject });
        this.writer.postMessage({
          id,
          kind,
          requests,
          deadline: monotonicNow() + WRITE_DEADLINE_MS,
        } satisfies Batch);
      }),
    );
  }

  private onEvent(event: WriterEvent): void {
    switch (event.type) {
      case 'result':
        this.pending.remove(event.id)?.resolve(event.rows);
        break;
      case 'failure':
        this.context.health.recordFailure(new Error(event.reason));
        for (const id of event.ids) this.pending.remove(id)?.reject(new Error(event.reason));
        break;
      case 'deliveries':
        for (const delivery of event.deliveries) void this.deliver(delivery);
        break;
      case 'messages':
        if (event.missed) this.context.onMessagesMissed();
        for (const [channel, message] of event.messages) this.context.onMessage(channel, message);
        break;
      case 'room':
        this.isNearlyFull = event.isNearlyFull;
        break;
      case 'renewal':
        this.context.onLeaseRenewed(event.at);
    }
  }

  private async deliver([consumer, ticket, id]: Delivery): Promise<void> {
    if (this.closed) return;
    try {
      await this.consumers[consumer]?.(id);
    } finally {
      void this.control({ op: 'delivered', consumer, ticket });
    }
  }
}
