import { Queue } from 'bullmq';
import type { Redis } from 'ioredis';
import { monotonic } from '../timing.js';
import type { Connector } from './connection.js';
import { inspect } from './inspection.js';
import { defineScripts, type RunScript } from './scripts.js';
import { ServerClock } from './server-clock.js';

const OPEN_TIMEOUT_MS = 5000;

/** All that is tied to one spell of being connected to one server. It ends as a whole and is never resumed. */
export class Session {
  readonly clock = new ServerClock();
  readonly run: RunScript;
  /** Where BullMQ keeps its keys. */
  readonly queuePrefix: string;
  private readonly queues = new Map<string, Queue>();

  static async open(connector: Connector, namespace: string, allowVolatile: boolean): Promise<Session> {
    const commands = await connector.connect();
    let session: Session | undefined;
    const timer = setTimeout(() => commands.disconnect(), OPEN_TIMEOUT_MS);
    try {
      await inspect(commands, namespace, allowVolatile);
      session = new Session(commands, await connector.connect({ failoverDetector: false }), namespace);
      await session.sweep();
      return session;
    } catch (error) {
      commands.disconnect();
      session?.end();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  private constructor(
    readonly commands: Redis,
    readonly subscriber: Redis,
    namespace: string,
  ) {
    this.run = defineScripts(commands, namespace);
    this.queuePrefix = `${namespace}queue`;
  }

  /** Removes some of what has expired, and sets the clock. Returns whether more is due. */
  async sweep(): Promise<boolean> {
    const sent = monotonic();
    const [time, more] = (await this.run('sweep')) as [number, number];
    this.clock.observe(time, sent);
    return more === 1;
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
      // An offer that an error affects reports it.
      queue.on('error', () => undefined);
      this.queues.set(name, queue);
    }
    return queue;
  }

  end(): void {
    this.commands.disconnect();
    this.subscriber.disconnect();
  }
}
