import { InFlight, type Json, type Site } from 'tercet/shell';

type Listener = (payload: Json) => void;

const CHANNEL = 'relay';

/** Carries a client's message from the replica that received it to the one that waits for it. */
export class Relay {
  private readonly listeners = new InFlight<Set<Listener>, string>();

  constructor(private readonly store: Site['store']) {}

  /** Starts to hear other replicas. Returns the way to stop. */
  open(): Promise<() => void> {
    return this.store.subscribe(CHANNEL, (message) => {
      if (message !== undefined) this.deliver(...(JSON.parse(message) as [string, Json]));
    });
  }

  /** Returns the way to stop. */
  on(address: string, listener: Listener): () => void {
    const listeners = this.listeners.get(address) ?? new Set();
    this.listeners.set(address, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.listeners.remove(address);
    };
  }

  /** For a message that one replica waits for. It goes through the store unless that is this one. */
  async send(address: string, payload: Json = null): Promise<void> {
    if (!this.deliver(address, payload)) await this.broadcast(address, payload);
  }

  async broadcast(address: string, payload: Json = null): Promise<void> {
    await this.store.commit([{ publish: CHANNEL, message: JSON.stringify([address, payload]) }]);
  }

  private deliver(address: string, payload: Json): boolean {
    const listeners = this.listeners.get(address);
    for (const listener of listeners ?? []) listener(payload);
    return listeners !== undefined;
  }
}
