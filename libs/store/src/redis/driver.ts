import { setTimeout as sleep } from 'node:timers/promises';
import type { Worker } from 'node:worker_threads';
import { SetupError, type Consumer } from '#core';
import { Batcher } from '../batcher.js';
import type { Driver, Offer, Owner, Query, Row, Step, StoreOptions } from '../driver.js';
import { startThread } from '../thread.js';
import { monotonic, WRITE_DEADLINE_MS } from '../timing.js';
import { Connector } from './connection.js';
import { jobOptions, RedisConsumer } from './consumer.js';
import type { Announcement } from './heartbeat.js';
import { explain } from './inspection.js';
import { Link } from './link.js';
import { Session } from './session.js';
import { parseTarget, type Target } from './target.js';

export async function openDriver(options: StoreOptions, owner: Owner): Promise<Driver> {
  const target = parseTarget(options.location, options.prefix);
  const connector = new Connector(target);
  const first = await Session.open(connector, target.namespace, options.allowVolatile === true).catch(
    (error: unknown) => {
      throw new SetupError(`Cannot open the store at ${target.label}: ${explain(error as Error, target)}.`);
    },
  );
  // Durability is judged only at the start: a replica that has just been promoted may have none of its own yet.
  return new RedisDriver(target, owner, first, () => Session.open(connector, target.namespace, true));
}

class RedisDriver implements Driver {
  private readonly link: Link;
  private readonly reads = new Batcher<Query>((queries) =>
    this.link.use((session) => session.run('read', queries) as Promise<Row[]>),
  );
  private readonly commits = new Batcher<readonly Step[]>((commits) =>
    this.link.use((session) => this.apply(commits, session)),
  );
  /** Unlike keys, channels are common to all of a server's databases. */
  private readonly channelPrefix: string;
  private readonly channels = new Set<string>();
  private readonly consumers = new Set<RedisConsumer>();
  private readonly announced = new Set<string>();
  private heartbeat?: Worker;
  private session?: Session;

  constructor(
    private readonly target: Target,
    private readonly owner: Owner,
    first: Session,
    reopen: () => Promise<Session>,
  ) {
    this.channelPrefix = `${target.namespace}${target.db}:`;
    this.link = new Link(owner.health, reopen, (session) => this.moveTo(session));
    this.link.start(first);
  }

  commit(steps: readonly Step[]): Promise<Row> {
    return this.commits.add(steps);
  }

  read(query: Query): Promise<Row> {
    return this.reads.add(query);
  }

  listen(channel: string): Promise<unknown> {
    this.channels.add(this.channelPrefix + channel);
    return this.link.use(({ subscriber }) => subscriber.subscribe(this.channelPrefix + channel));
  }

  unlisten(channel: string): void {
    this.channels.delete(this.channelPrefix + channel);
    // This fails only with the connection, and the subscription goes with that.
    this.session?.subscriber.unsubscribe(this.channelPrefix + channel).catch(() => undefined);
  }

  offer(offer: Offer): Promise<unknown> {
    return this.link.use((session) => session.queue(offer.queue).add('', undefined, jobOptions(offer)));
  }

  consume(queue: string, deliver: (id: string) => Promise<void>, concurrency: number): Consumer {
    const consumer = new RedisConsumer(queue, deliver, concurrency, (error) =>
      this.owner.health.failed(error),
    );
    this.consumers.add(consumer);
    consumer.moveTo(this.session);
    return consumer;
  }

  announce(id: string, description: string): Promise<unknown> {
    return this.link.use((session) => {
      this.announced.add(id);
      this.heartbeat ??= startThread('redis/heartbeat', this.target).on('message', (at: number) => {
        this.owner.renewed(at);
      });
      this.heartbeat.postMessage([id, description] satisfies Announcement);
      return session.run('lease', id, description);
    });
  }

  async close(): Promise<void> {
    await Promise.all([
      ...[...this.consumers].map((consumer) => consumer.stop()),
      this.heartbeat?.terminate(),
    ]);
    this.reads.flush();
    this.commits.flush();
    // Answers come in order, so the one to PING also says that all earlier calls have theirs.
    const withdraw = ({ run, commands }: Session) =>
      Promise.all([...[...this.announced].map((id) => run('withdraw', id)), commands.ping()]);
    await this.link.use(withdraw).catch(() => undefined);
    this.link.close();
  }

  private async apply(commits: string, { run, clock }: Session): Promise<Row[]> {
    const sent = monotonic();
    const deadline = sent + WRITE_DEADLINE_MS;
    let answer;
    try {
      answer = await run('commit', commits, clock.at(deadline), this.channelPrefix);
    } catch (error) {
      // Unless Redis itself refused them, the commits may be on their way still, until the deadline stops them.
      if ((error as Error).name !== 'ReplyError') await sleep(Math.max(deadline - monotonic(), 0));
      throw error;
    }
    const [time, rows] = answer as [number, Row[]?];
    clock.observe(time, sent);
    if (!rows) throw new Error('A commit reached Redis after its deadline.');
    return rows;
  }

  private moveTo(session: Session | undefined): void {
    this.session = session;
    for (const consumer of this.consumers) consumer.moveTo(session);
    session?.subscriber.on('message', (channel: string, message: string) => {
      this.owner.heard(channel.slice(this.channelPrefix.length), message);
    });
    if (this.channels.size === 0) return;
    // If this fails, so does the session, and the next one tries again.
    session?.subscriber.call('subscribe', [...this.channels]).then(
      () => this.owner.missedMessages(),
      () => session.end(),
    );
  }
}
