import { setTimeout as sleep } from 'node:timers/promises';
import { SetupError } from '#core';
import { Batcher } from '../batcher.js';
import type { Driver, Job, DriverContext, Query, Row, EncodedChange, StoreOptions } from '../driver.js';
import { charactersOf, FIRST_FORMAT_VERSION, FORMAT_VERSION } from '../driver.js';
import { monotonicNow, WRITE_DEADLINE_MS } from '../timing.js';
import { Connector } from './connector.js';
import { jobOptions } from '../server/consumer.js';
import { formatKey } from './scripts/index.js';
import { checkDurability, explainFailure } from './server-check.js';
import { ServerDriver } from '../server/driver.js';
import { Client } from './client.js';
import { parseTarget } from './target.js';

export async function openDriver(options: StoreOptions, context: DriverContext): Promise<Driver> {
  const target = parseTarget(options.location, options.prefix);
  const connector = new Connector(target);
  // Durability is checked only here. Later, a server that has lost tasks is better than none.
  const first = await Client.open(connector, async (redis) => {
    if (!options.allowVolatile) await checkDurability(redis, options.log);
    // A new store has no older release to go back to, unless one is running on it and it has just been emptied.
    const isUsed = await redis.exists(formatKey(target.namespace), `${target.namespace}leases`);
    return isUsed ? FIRST_FORMAT_VERSION : FORMAT_VERSION;
  }).catch((error: unknown) => {
    throw new SetupError(
      `Cannot open the store at ${target.label}: ${explainFailure(error as Error, target)}.`,
    );
  });
  return new RedisDriver(connector, context, first);
}

class RedisDriver extends ServerDriver<Client> implements Driver {
  private readonly reads = new Batcher<Query>((queries) =>
    this.reconnector.use((client) => client.run('read', JSON.stringify(queries)) as Promise<Row[]>),
  );
  private readonly commits = new Batcher<readonly EncodedChange[]>((commits) =>
    this.reconnector.use((client) => this.apply(JSON.stringify(commits), client)),
  );
  /** Unlike keys, channels are common to all of a server's databases. */
  private readonly channelPrefix: string;
  private readonly channels = new Set<string>();

  constructor(connector: Connector, context: DriverContext, first: Client) {
    const { target } = connector;
    const reopen = ({ version }: Client) => Client.open(connector, () => Promise.resolve(version));
    super(context, first, reopen, ['redis/heartbeat', target]);
    this.channelPrefix = `${target.namespace}${target.db}:`;
    this.reconnector.start(first);
  }

  get isNearlyFull(): boolean {
    return this.latest.isNearlyFull;
  }

  get maxBytes(): number {
    return this.latest.maxBytes;
  }

  async commit(changes: readonly EncodedChange[]): Promise<Row> {
    const row = await this.commits.add(changes, charactersOf(changes));
    if (typeof row[0] === 'string') throw this.context.health.recordFailure(new Error(row[0]));
    return row;
  }

  read(query: Query): Promise<Row> {
    return this.reads.add(query);
  }

  subscribe(channel: string): Promise<unknown> {
    this.channels.add(this.channelPrefix + channel);
    return this.reconnector.use(({ subscriber }) => subscriber.subscribe(this.channelPrefix + channel));
  }

  unsubscribe(channel: string): void {
    this.channels.delete(this.channelPrefix + channel);
    // This fails only with the connection, and the subscription goes with that.
    this.client?.subscriber.unsubscribe(this.channelPrefix + channel).catch(() => undefined);
  }

  enqueue(job: Job): Promise<unknown> {
    return this.reconnector.use((client) => client.queue(job.queue).add('', undefined, jobOptions(job)));
  }

  protected flush(): void {
    this.reads.flush();
    this.commits.flush();
  }

  protected resubscribe({ subscriber }: Client): Promise<unknown> | undefined {
    subscriber.on('message', (channel: string, message: string) => {
      this.context.onMessage(channel.slice(this.channelPrefix.length), message);
    });
    return this.channels.size > 0 ? subscriber.call('subscribe', [...this.channels]) : undefined;
  }

  private async apply(commits: string, client: Client): Promise<Row[]> {
    const { run, clock, replication } = client;
    const deadline = monotonicNow() + WRITE_DEADLINE_MS;
    // A call that is going to be refused is better not stored.
    if (replication.isBehind) await replication.confirm();
    const sent = monotonicNow();
    let result;
    try {
      result = await run('commit', commits, clock.toServerTime(deadline), this.channelPrefix);
    } catch (error) {
      // Unless Redis itself refused them, the commits may still arrive. Reject only once the deadline rules that out.
      if ((error as Error).name !== 'ReplyError') await sleep(Math.max(deadline - monotonicNow(), 0));
      throw error;
    }
    const [time, rows] = result as [number, Row[]?];
    clock.observe(time, sent);
    if (!rows) throw new Error('A commit reached Redis after its deadline.');
    client.noteWrite(commits.length);
    // Also after a commit that was refused, whose caller goes on to rely on the write that it met.
    if (replication.needed > 0) await replication.confirm();
    return rows;
  }
}
