import type { Log } from '#core';
import type { Driver } from './driver.js';
import { decodeText } from './encoding.js';

type Listener = (message?: string) => void;

interface Channel {
  readonly subscriptions: Set<{ readonly listener: Listener }>;
  readonly listening: Promise<unknown>;
}

/** Shares one subscription at the driver among all of a channel's listeners in this process. */
export class Channels {
  private readonly channels = new Map<string, Channel>();

  constructor(private readonly log: Log) {}

  async subscribe(driver: Driver, name: string, listener: Listener): Promise<() => void> {
    const channel = this.channels.get(name) ?? { subscriptions: new Set(), listening: driver.listen(name) };
    const subscription = { listener };
    this.channels.set(name, channel);
    channel.subscriptions.add(subscription);
    const stop = () => {
      if (!channel.subscriptions.delete(subscription) || channel.subscriptions.size > 0) return;
      this.channels.delete(name);
      driver.unlisten(name);
    };
    try {
      await channel.listening;
    } catch (error) {
      stop();
      throw error;
    }
    return stop;
  }

  heard(name: string, message: string): void {
    const channel = this.channels.get(name);
    if (channel) this.tell(channel, decodeText(message));
  }

  missed(): void {
    for (const channel of [...this.channels.values()]) this.tell(channel);
  }

  private tell({ subscriptions }: Channel, message?: string): void {
    for (const { listener } of subscriptions) {
      try {
        listener(message);
      } catch (err) {
        this.log.error({ err }, 'A listener on the store threw.');
      }
    }
  }
}
