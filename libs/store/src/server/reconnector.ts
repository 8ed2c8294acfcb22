import { messageOf } from '#core';
import type { HealthMonitor } from '../health.js';
import { PROBE_INTERVAL_MS } from '../timing.js';

const RECONNECT_MS = 200;

/** The connections to one server. */
export interface ReplaceableClient {
  /** Tries the connections, and removes some expired records. Returns whether more may remain. */
  probe(): Promise<boolean>;
  /**
   * Whether an error says that the store is now served elsewhere, or that a connection has ended. One that ended while
   * the client was being opened was never reported to `onEnd`.
   */
  isUnusable(error: unknown): boolean;
  onEnd(listener: (problem: string) => void): void;
  close(): void;
}

/** Keeps a client open: it probes the current one, closes it when it fails, and opens another. */
export class Reconnector<Client extends ReplaceableClient> {
  private current?: Client;
  private lastProblem = 'The store is closed.';
  private closed = false;
  /** Unset while a probe or an attempt to connect is under way. */
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly health: HealthMonitor,
    private readonly openClient: () => Promise<Client>,
    private readonly onChange: (client: Client | undefined) => void,
  ) {}

  start(first: Client): void {
    this.setCurrent(first);
    this.schedule(PROBE_INTERVAL_MS);
  }

  /** Runs `work` on the current client. While there is none it rejects at once, so nothing is sent late. */
  use<T>(work: (client: Client) => Promise<T>): Promise<T> {
    const client = this.current;
    if (!client) return Promise.reject(this.health.recordFailure(new Error(this.lastProblem)));
    const result = work(client).catch((error: unknown) => {
      const problem = messageOf(error);
      if (client.isUnusable(error)) this.drop(client, problem);
      // ioredis attaches the command's arguments to its errors, and those must stay out of the log.
      throw new Error(problem);
    });
    return this.health.track(result, () => this.drop(client, 'The server does not answer.'));
  }

  /** Closes the current client, for a problem that none of its requests has shown. */
  replace(problem: string): void {
    if (this.current) this.drop(this.current, problem);
  }

  close(): void {
    this.closed = true;
    this.replace('The store is closed.');
    clearTimeout(this.timer);
  }

  private async tick(): Promise<void> {
    const delay = await (this.current ? this.probe() : this.reconnect());
    if (!this.closed) this.schedule(this.current ? delay : RECONNECT_MS);
  }

  private schedule(milliseconds: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      this.timer = undefined;
      void this.tick();
    }, milliseconds);
  }

  /** Returns how long to wait before the next tick, as does `reconnect`. */
  private async probe(): Promise<number> {
    const more = await this.use((client) => client.probe()).catch(() => false);
    return more ? 1 : PROBE_INTERVAL_MS;
  }

  private async reconnect(): Promise<number> {
    try {
      const client = await this.openClient();
      if (this.closed) client.close();
      else this.setCurrent(client);
    } catch (error) {
      this.lastProblem = messageOf(error);
      this.health.recordFailure(new Error(this.lastProblem));
    }
    return RECONNECT_MS;
  }

  private setCurrent(client: Client): void {
    this.current = client;
    client.onEnd((problem) => this.drop(client, problem));
    this.onChange(client);
  }

  private drop(client: Client, problem: string): void {
    if (client !== this.current) return;
    this.current = undefined;
    this.lastProblem = problem;
    this.health.recordFailure(new Error(problem));
    this.onChange(undefined);
    client.close();
    if (this.timer) this.schedule(0);
  }
}
