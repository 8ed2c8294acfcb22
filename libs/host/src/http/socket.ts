import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf, SetupError } from '#core';
import { localUrl } from './local-url.js';
import type { Address } from './settings.js';

/** Longer than the idle timeout of common load balancers, so that they close a connection before we do. */
const KEEP_ALIVE = 72_000;
const LAST_REPLIES = 2000;

/**
 * A bound port. It is bound before anything is served on it, since with port 0 the advertised URLs depend on the
 * result. Requests that come early wait.
 */
export class Socket {
  private handle: RequestListener = (...exchange) => this.early.push(exchange);
  private readonly early: Parameters<RequestListener>[] = [];
  private readonly server: Server = createServer({ keepAliveTimeout: KEEP_ALIVE }, (request, response) => {
    if (this.leaving) response.setHeader('connection', 'close');
    this.handle(request, response);
  });
  private leaving = false;
  private closed?: Promise<unknown>;

  /** @param setting Names the address in an error. */
  static async bind({ host, port }: Address, setting: string): Promise<Socket> {
    const socket = new Socket();
    try {
      await once(socket.server.listen({ host, port, backlog: 4096 }), 'listening');
    } catch (cause) {
      const why = (cause as NodeJS.ErrnoException).code === 'EADDRINUSE' ? 'it is in use' : messageOf(cause);
      throw new SetupError(`Cannot listen on ${host}:${port}: ${why}. Choose another with ${setting}.`, {
        cause,
      });
    }
    return socket;
  }

  /** Where a client on this machine reaches it. */
  get url(): string {
    const { address, port } = this.bound;
    return localUrl({ host: address, port });
  }

  get isLoopback(): boolean {
    return this.bound.address === '::1' || this.bound.address.startsWith('127.');
  }

  serve(handle: RequestListener, onConnection: () => void): void {
    this.handle = handle;
    this.server.on('connection', onConnection);
    for (const exchange of this.early.splice(0)) handle(...exchange);
  }

  /** Asks clients, with each reply, not to use the connection again. */
  leave(): void {
    this.leaving = true;
  }

  /** Takes no more connections. Requests under way go on. */
  refuseNew(): void {
    this.leave();
    this.closed ??= new Promise((resolve) => this.server.close(resolve));
  }

  async close(): Promise<void> {
    this.refuseNew();
    const idle = setInterval(() => this.server.closeIdleConnections(), 20);
    const stragglers = setTimeout(
      () => this.server.closeAllConnections(),
      this.early.length > 0 ? 0 : LAST_REPLIES,
    );
    await this.closed;
    clearInterval(idle);
    clearTimeout(stragglers);
  }

  private lastBound?: AddressInfo;

  private get bound(): AddressInfo {
    return (this.lastBound ??= this.server.address() as AddressInfo);
  }
}
