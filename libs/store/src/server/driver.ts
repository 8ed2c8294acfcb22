import type { Worker } from 'node:worker_threads';
import type { Consumer } from '#core';
import type { DriverContext } from '../driver.js';
import { startThread } from '../thread.js';
import { monotonicNow } from '../timing.js';
import type { ServerClock } from './clock.js';
import { BullConsumer, type QueueClient } from './consumer.js';
import type { Announcement } from './heartbeat.js';
import { Reconnector, type ReplaceableClient } from './reconnector.js';

export interface ServerClient extends ReplaceableClient, QueueClient {
  readonly clock: ServerClock;
  lease(id: string, description: string): Promise<unknown>;
  /** Resolves only after every earlier write has. */
  removeLeases(ids: readonly string[]): Promise<unknown>;
  raiseFormat(): Promise<unknown>;
}

/** What the drivers of Redis and PostgreSQL share: the client, and the consumers and leases that outlive each one. */
export abstract class ServerDriver<Client extends ServerClient> {
  /** A subclass starts it, once its own fields are set. */
  protected readonly reconnector: Reconnector<Client>;
  /** Absent during an outage. */
  protected client?: Client;
  private readonly consumers = new Set<BullConsumer>();
  private readonly announced = new Set<string>();
  private heartbeat?: Worker;

  /** @param latest Kept during an outage, for what it knows, such as the time. */
  constructor(
    protected readonly context: DriverContext,
    protected latest: Client,
    reopen: (latest: Client) => Promise<Client>,
    private readonly heartbeatThread: readonly [module: string, target: unknown],
  ) {
    this.reconnector = new Reconnector(
      context.health,
      () => reopen(this.latest),
      (client) => this.setClient(client),
    );
  }

  consume(queue: string, deliver: (id: string) => Promise<void>, concurrency: number): Consumer {
    const consumer = new BullConsumer(queue, deliver, concurrency, {
      onError: (error) => this.context.health.recordFailure(error),
      onStall: () => this.reconnector.replace(`The worker of the queue "${queue}" stopped asking for jobs.`),
    });
    this.consumers.add(consumer);
    consumer.setClient(this.client);
    return consumer;
  }

  announce(id: string, description: string): Promise<unknown> {
    return this.reconnector.use((client) => {
      this.announced.add(id);
      this.heartbeat ??= startThread(...this.heartbeatThread).on('message', (at: number) => {
        this.context.onLeaseRenewed(at);
      });
      this.heartbeat.postMessage([id, description] satisfies Announcement);
      return client.lease(id, description);
    });
  }

  raiseFormat(): Promise<unknown> {
    return this.reconnector.use((client) => client.raiseFormat());
  }

  now(): number {
    return this.latest.clock.toServerTime(monotonicNow());
  }

  async close(): Promise<void> {
    await Promise.all([
      ...[...this.consumers].map((consumer) => consumer.stop()),
      this.heartbeat?.terminate(),
    ]);
    await this.flush();
    await this.reconnector.use((client) => client.removeLeases([...this.announced])).catch(() => undefined);
    this.reconnector.close();
  }

  /** Sends the requests that wait in batches. */
  protected abstract flush(): Promise<void> | void;

  /** Makes a new client hear what the last one did. Gives nothing if nobody is subscribed. */
  protected abstract resubscribe(client: Client): Promise<unknown> | undefined;

  private setClient(client: Client | undefined): void {
    this.client = client;
    for (const consumer of this.consumers) consumer.setClient(client);
    if (!client) return;
    this.latest = client;
    // If this fails, the client is replaced, and the next one subscribes again.
    this.resubscribe(client)?.then(
      () => this.context.onMessagesMissed(),
      () => client.close(),
    );
  }
}
