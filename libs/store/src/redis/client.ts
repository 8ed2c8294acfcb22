import { Queue, Worker, type Processor } from 'bullmq';
import type { Redis } from 'ioredis';
import { messageOf } from '#core';
import { FORMAT_VERSION, NEARLY_FULL } from '../driver.js';
import { ServerClock } from '../server/clock.js';
import { WORKER_OPTIONS } from '../server/consumer.js';
import { monotonicNow } from '../timing.js';
import type { Connector } from './connector.js';
import { readInfo, type Info } from './info.js';
import { replicaLags, replicasNeeded, Replication, type KnownReplica } from './replication.js';
import { checkServer } from './server-check.js';
import { defineScripts, type RunScript } from './scripts/index.js';

const OPEN_TIMEOUT_MS = 5000;

/** As often as the Sentinels themselves ask. */
const SENTINEL_INTERVAL_MS = 10_000;

/** Errors that say that the keys are now served elsewhere. From a script, Redis 6.2 puts its own words first. */
const FAILOVER_ERROR = /(^|-)(READONLY|MOVED|MASTERDOWN|CLUSTERDOWN)\b/;

/** The connections to one server, and the state that goes with them. After a failure it is replaced, never reused. */
export class Client {
  readonly clock = new ServerClock();
  readonly run: RunScript;
  readonly replication: Replication;
  maxBytes = Infinity;
  isNearlyFull = false;
  /** Where BullMQ keeps its keys. */
  private readonly queuePrefix: string;
  private readonly queues = new Map<string, Queue>();
  private bytesUntilMeasure = Infinity;
  /** Absent where the primary has had no replica. */
  private lags?: readonly number[];
  private known: readonly KnownReplica[] = [];
  private askSentinelsAt = 0;

  /** @param prepare Checks the server further, and gives the lowest version that the store must have. */
  static async open(connector: Connector, prepare: (redis: Redis) => Promise<number>): Promise<Client> {
    const commands = await connector.connect();
    let client: Client | undefined;
    const close = () => (client ? client.close() : commands.disconnect());
    const timer = setTimeout(close, OPEN_TIMEOUT_MS);
    try {
      await checkServer(commands, connector.target.namespace);
      const version = await prepare(commands);
      client = new Client(commands, await connector.connect({ failoverDetector: false }), connector, version);
      await Promise.all([client.askSentinels(), client.probe()]);
      return client;
    } catch (error) {
      close();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  private constructor(
    readonly commands: Redis,
    readonly subscriber: Redis,
    private readonly connector: Connector,
    /** The highest version that the store has been seen to have. */
    public version: number,
  ) {
    const { namespace } = connector.target;
    this.run = defineScripts(commands, namespace);
    this.queuePrefix = `${namespace}queue`;
    const wait = (replicas: number, ms: number) => this.run('touch').then(() => commands.wait(replicas, ms));
    this.replication = new Replication(wait, namespace);
  }

  async probe(): Promise<boolean> {
    const [info] = await Promise.all([readInfo(this.commands), this.subscriber.ping()]);
    this.measureRoom(info);
    const lags = replicaLags(info);
    const sent = monotonicNow();
    const [time, more, version, isReplicated] = (await this.run(
      'sweep',
      ...[this.version, info.master_replid ?? 'unknown', info.master_replid2 ?? '', lags.length],
    )) as [number, number, number, number];
    this.clock.observe(time, sent);
    this.version = version;
    this.lags = isReplicated ? lags : undefined;
    this.countReplicas();
    if (sent > this.askSentinelsAt) void this.askSentinels();
    return more === 1;
  }

  lease(id: string, description: string): Promise<unknown> {
    return this.run('lease', id, description);
  }

  /** Replies come in order, so once PING has its reply, every earlier command has too. */
  removeLeases(ids: readonly string[]): Promise<unknown> {
    return Promise.all([...ids.map((id) => this.run('removeLease', id)), this.commands.ping()]);
  }

  raiseFormat(): Promise<unknown> {
    return this.run('raiseFormat', FORMAT_VERSION);
  }

  /** A burst of writes could use up the room between two probes. */
  noteWrite(bytes: number): void {
    this.bytesUntilMeasure -= bytes;
    if (this.bytesUntilMeasure > 0) return;
    this.bytesUntilMeasure = Infinity;
    // After a failure, the next probe measures.
    readInfo(this.commands).then(
      (info) => this.measureRoom(info),
      () => undefined,
    );
  }

  isUnusable(error: unknown): boolean {
    const hasEnded = [this.commands, this.subscriber].some(({ status }) => status === 'end');
    return hasEnded || FAILOVER_ERROR.test(messageOf(error));
  }

  onEnd(listener: (problem: string) => void): void {
    for (const connection of [this.commands, this.subscriber]) {
      connection.once('end', () => listener('The connection to Redis was closed.'));
    }
  }

  worker(queue: string, process: Processor, concurrency: number): Worker {
    // Opening the queue stores its settings, which a worker alone would leave at their defaults.
    this.queue(queue);
    const options = { ...WORKER_OPTIONS, concurrency, connection: this.commands, prefix: this.queuePrefix };
    // BullMQ's own check of the server would print to the console.
    const worker = new Worker(queue, process, { ...options, skipVersionCheck: true });
    // Without that check it assumes Redis 5, and rounds each wait for a delayed job up to a whole second.
    const connection = worker.getBackend().blockingConnection;
    connection?.client.then(
      () => (connection.capabilities.canDoubleTimeout = true),
      () => undefined,
    );
    return worker;
  }

  queue(name: string): Queue {
    let queue = this.queues.get(name);
    if (!queue) {
      queue = new Queue(name, {
        connection: this.commands,
        prefix: this.queuePrefix,
        skipVersionCheck: true,
        streams: { events: { maxLen: 0 } },
      });
      // Any error also rejects the `add` that it affects, and is reported there.
      queue.on('error', () => undefined);
      this.queues.set(name, queue);
    }
    return queue;
  }

  close(): void {
    this.commands.disconnect();
    this.subscriber.disconnect();
  }

  private measureRoom(info: Info): void {
    this.maxBytes = Number(info.maxmemory) || Infinity;
    // A server that evicts is meant to be at its limit.
    const limit = info.maxmemory_policy === 'noeviction' ? this.maxBytes : Infinity;
    const used = Number(info.used_memory) - Number(info.mem_not_counted_for_evict ?? 0);
    this.isNearlyFull = used > limit * NEARLY_FULL;
    this.bytesUntilMeasure = limit / 200;
  }

  /** While no Sentinel answers there is no failover, and their last answer stands. */
  private async askSentinels(): Promise<void> {
    this.askSentinelsAt = monotonicNow() + SENTINEL_INTERVAL_MS;
    this.known = await this.connector.knownReplicas().catch(() => this.known);
    this.countReplicas();
  }

  private countReplicas(): void {
    this.replication.needed = this.lags ? replicasNeeded(this.lags, this.known) : 0;
  }
}
