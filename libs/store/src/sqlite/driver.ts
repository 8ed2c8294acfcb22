import { once } from 'node:events';
import type { Worker } from 'node:worker_threads';
import { InFlight, messageOf, SetupError, type Consumer } from '#core';
import { Batcher } from '../batcher.js';
import type { Driver, Offer, Owner, Query, Row, Step, StoreOptions } from '../driver.js';
import { startThread } from '../thread.js';
import { monotonic, WRITE_DEADLINE_MS } from '../timing.js';
import { createPrivately } from './file.js';
import type { Batch, Control, Delivery, Opening, Read, Report, ToWriter, Write } from './messages.js';

export async function openDriver({ location }: StoreOptions, owner: Owner): Promise<Driver> {
  const refusal = (problem: string) => new SetupError(`Cannot open the store at ${location}: ${problem}.`);
  await createPrivately(location).catch((error: unknown) => {
    throw refusal(`${messageOf(error)}. Set "store" to a file that this user may write`);
  });
  const writer = startThread('sqlite/writer', location);
  const [problem] = (await once(writer, 'message')) as [Opening];
  if (problem !== null) throw refusal(problem);
  return new SqliteDriver(writer, owner);
}

interface Pending {
  readonly resolve: (rows: readonly Row[]) => void;
  readonly reject: (error: Error) => void;
}

/** The main thread's side of the SQLite store: it passes batches to the writer thread and acts on its reports. */
class SqliteDriver implements Driver {
  private readonly reads = new Batcher<Read>((requests) => this.send('read', requests));
  private readonly writes = new Batcher<Write>((requests) => this.send('write', requests));
  private readonly controls = new Batcher<Control>((requests) => this.send('control', requests));
  private readonly pending = new InFlight<Pending>();
  private readonly consumers: ((id: string) => Promise<void>)[] = [];
  private closed = false;

  constructor(
    private readonly writer: Worker,
    private readonly owner: Owner,
  ) {
    writer.on('message', (reports: Report[]) => reports.forEach((report) => this.actOn(report)));
  }

  commit(steps: readonly Step[]): Promise<Row> {
    return this.writes.add({ op: 'commit', steps });
  }

  read(query: Query): Promise<Row> {
    return this.reads.add(query);
  }

  listen(channel: string): Promise<unknown> {
    return this.reads.add({ op: 'listen', channel });
  }

  unlisten(channel: string): void {
    void this.tell({ op: 'unlisten', channel });
  }

  offer(offer: Offer): Promise<unknown> {
    return this.writes.add({ op: 'offer', ...offer });
  }

  consume(queue: string, deliver: (id: string) => Promise<void>, concurrency: number): Consumer {
    const consumer = this.consumers.push(deliver) - 1;
    void this.tell({ op: 'consume', consumer, queue, concurrency });
    return { stop: () => this.tell({ op: 'stop', consumer }) };
  }

  announce(id: string, description: string): Promise<unknown> {
    return this.writes.add({ op: 'announce', id, description });
  }

  async close(): Promise<void> {
    for (const batcher of [this.controls, this.reads, this.writes]) batcher.flush();
    this.closed = true;
    this.writer.postMessage('close' satisfies ToWriter);
    await once(this.writer, 'exit');
  }

  /** The writer obeys a control however late it gets to it, so there is no failure to report. */
  private async tell(control: Control): Promise<void> {
    await this.controls.add(control).catch(() => undefined);
  }

  private send(to: Batch['to'], requests: string): Promise<readonly Row[]> {
    // The writer must see a delivery end before its id is offered again, and likewise for a subscription.
    if (to !== 'control') this.controls.flush();
    return this.owner.health.guard(
      new Promise((resolve, reject) => {
        if (this.closed) throw new Error('The store is closed.');
        const id = this.pending.add({ resolve, reject });
        this.writer.postMessage({
          id,
          to,
          requests,
          deadline: monotonic() + WRITE_DEADLINE_MS,
        } satisfies Batch);
      }),
    );
  }

  private actOn(report: Report): void {
    switch (report.is) {
      case 'answer':
        this.pending.remove(report.id)?.resolve(report.rows);
        break;
      case 'failure':
        this.owner.health.failed(new Error(report.reason));
        for (const id of report.ids) this.pending.remove(id)?.reject(new Error(report.reason));
        break;
      case 'deliveries':
        for (const delivery of report.deliveries) void this.deliver(delivery);
        break;
      case 'messages':
        if (report.missed) this.owner.missedMessages();
        for (const [channel, message] of report.messages) this.owner.heard(channel, message);
        break;
      case 'renewal':
        this.owner.renewed(report.at);
    }
  }

  private async deliver([consumer, ticket, id]: Delivery): Promise<void> {
    if (this.closed) return;
    try {
      await this.consumers[consumer]?.(id);
    } finally {
      void this.tell({ op: 'delivered', consumer, ticket });
    }
  }
}
