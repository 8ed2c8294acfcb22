import { TercetError } from '#core';
import { toTransportError, TransportError } from '../errors.js';
import { Connection } from './connection.js';
import type { Open } from './handshake.js';
import type { ClientProfile } from './protocol.js';

/** These are about the caller or the gateway, and not the server, so they keep their codes. */
const REFUSALS = ['rate_limited', 'quota_exceeded', 'unauthenticated', 'forbidden', 'unavailable'];

/** One for all, since an error's stack would keep each connection in memory for as long as its socket is. */
const DETACHED = new TransportError('The connection was closed.', true);

/** Holds one connection to a server. It connects when it is first used, and again after losing the connection. */
export class Connector {
  /** The last connection whose handshake succeeded. It may have ended since. */
  ready?: Connection;
  private latest?: Connection;
  private connecting?: Promise<Connection>;
  private isClosed = false;

  constructor(
    private readonly profile: ClientProfile,
    private readonly establish: (open: Open) => Promise<Connection>,
  ) {}

  /** @throws TransportError with `mayHaveRun` false. */
  get(): Connection | Promise<Connection> {
    if (this.ready && !this.ready.end) return this.ready;
    return (this.connecting ??= this.connect().finally(() => (this.connecting = undefined)));
  }

  /** Like `get`, but costs no promise of its own while it is connected. */
  use<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    const connection = this.get();
    return connection instanceof Promise ? connection.then(work) : work(connection);
  }

  /** Ends the server's session or process too. */
  async close(): Promise<void> {
    this.isClosed = true;
    await this.latest?.close();
  }

  /** Leaves the server's session as it is, for another connection to go on with. */
  detach(): void {
    this.isClosed = true;
    this.latest?.closed(DETACHED);
  }

  private async connect(): Promise<Connection> {
    let attempt: Connection | undefined;
    try {
      return (this.ready = await this.establish(async (createTransport) => {
        await attempt?.close();
        if (!this.isClosed) this.latest = attempt = await Connection.open(createTransport, this.profile);
        if (this.isClosed || !attempt) throw new TransportError('The connection was closed.', false);
        return attempt;
      }));
    } catch (error) {
      await attempt?.close();
      if (error instanceof TercetError && REFUSALS.includes(error.code)) throw error;
      throw new TransportError((toTransportError(error) as Error).message, false, error);
    }
  }
}
