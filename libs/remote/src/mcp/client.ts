import { setTimeout as sleep } from 'node:timers/promises';
import { isObject, type JsonObject } from '#core';
import { asFault, RemoteFault } from '../fault.js';
import { Connection, RpcError, type Pending, type RequestOptions } from './connection.js';
import { handshake, type McpTarget } from './handshake.js';
import { Refusal } from './http.js';
import type { Dial } from './transport.js';

export interface McpEvents {
  /** What the server offers may have changed. */
  changed(): void;
  lost(cause: unknown): void;
}

const LISTS = {
  tools: ['tools', 'tools/list'],
  resources: ['resources', 'resources/list'],
  resourceTemplates: ['resources', 'resources/templates/list'],
  prompts: ['prompts', 'prompts/list'],
} as const;

const LIST_PATIENCE = 60_000;
const MOST_PAGES = 1000;
const METHOD_NOT_FOUND = -32601;
const RELISTEN = { first: 1000, longest: 30_000 };

/**
 * A client of one MCP server, of any revision, which connects when it is needed and again when the connection is
 * lost. It is not the SDK's, which cannot tell which call a question came with, and costs more than a whole call may.
 */
export class McpClient {
  /** Set once the handshake is done. */
  private ready?: Connection;
  private latest?: Connection;
  private connecting?: Promise<Connection>;
  private isClosed = false;

  constructor(
    private readonly target: McpTarget,
    private readonly events: McpEvents,
  ) {}

  /** Whether the server is a process that only this one can reach. */
  get isChild(): boolean {
    return 'command' in this.target;
  }

  /** @throws RemoteFault that says that nothing has run. */
  private connection(): Connection | Promise<Connection> {
    if (this.ready && !this.ready.ended.aborted) return this.ready;
    return (this.connecting ??= this.connect().finally(() => (this.connecting = undefined)));
  }

  /** Sends a request: a second time only if the server says that it turned the first away for its session. */
  start(method: string, params: JsonObject, options: RequestOptions): Pending {
    let pending: Pending | undefined;
    let canceled: { reason: unknown } | undefined;
    const attempt = async (mayRepeat: boolean): Promise<JsonObject> => {
      const connection = await this.connection();
      if (canceled) throw canceled.reason;
      try {
        return await (pending = connection.start(method, params, options)).result;
      } catch (error) {
        if (!(error instanceof Refusal && error.sessionLost && mayRepeat)) throw error;
        connection.retire(error);
        return attempt(false);
      }
    };
    const cancel = (reason: unknown) => {
      canceled = { reason };
      pending?.cancel(reason);
    };
    return { result: attempt(true), cancel };
  }

  request(method: string, params: JsonObject, options: RequestOptions): Promise<JsonObject> {
    return this.start(method, params, options).result;
  }

  /** Every page of a list. It is empty if the server has no such thing. */
  async list(what: keyof typeof LISTS): Promise<unknown[]> {
    const [capability, method] = LISTS[what];
    const { capabilities } = await this.connection();
    // Many small servers have tools without saying so.
    if (!capabilities[capability] && what !== 'tools') return [];
    const pages: unknown[][] = [];
    let cursor: JsonObject['cursor'];
    try {
      do {
        const page = await this.request(method, { cursor }, { timeout: LIST_PATIENCE });
        const items = page[what];
        if (!Array.isArray(items)) throw new RemoteFault(`The answer to ${method} is not a list.`, false);
        if (pages.push(items) > MOST_PAGES) throw new RemoteFault(`${method} has too many pages.`, false);
        cursor = page.nextCursor;
      } while (cursor);
    } catch (error) {
      if (!(error instanceof RpcError && error.rpcCode === METHOD_NOT_FOUND)) throw error;
    }
    return pages.flat();
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.latest?.close();
  }

  private async connect(): Promise<Connection> {
    let attempt: Connection | undefined;
    const open = async (dial: Dial) => {
      await attempt?.close();
      if (!this.isClosed) this.latest = attempt = await Connection.over(dial);
      if (this.isClosed || !attempt) throw new RemoteFault('The gateway is stopping.', false);
      return attempt;
    };
    try {
      const connection = await handshake(this.target, open);
      connection.onNotification = (method) => method.endsWith('/list_changed') && this.events.changed();
      connection.ended.addEventListener(
        'abort',
        () => this.isClosed || this.events.lost(connection.ended.reason),
      );
      void this.listen(connection);
      return (this.ready = connection);
    } catch (error) {
      await attempt?.close();
      throw new RemoteFault((asFault(error) as Error).message, false, error);
    }
  }

  /** Keeps open the stream on which the server tells of changes, if it has one. */
  private async listen(connection: Connection): Promise<void> {
    const { ended, transport, headers, capabilities } = connection;
    const changing = ['tools', 'resources', 'prompts'].filter((kind) => {
      const declared = capabilities[kind];
      return isObject(declared) && declared.listChanged;
    });
    const notifications = Object.fromEntries(changing.map((kind) => [`${kind}ListChanged`, true]));
    const subscribe = async () => {
      if (!connection.modern) return transport.listen?.(headers, ended);
      const listening = { timeout: Infinity };
      return (
        changing.length > 0 && connection.start('subscriptions/listen', { notifications }, listening).result
      );
    };
    for (let pause = RELISTEN.first; !ended.aborted; pause = Math.min(pause * 2, RELISTEN.longest)) {
      const isOffered = await subscribe().catch((error: unknown) => !(error instanceof RpcError));
      if (!isOffered) return;
      await sleep(pause, undefined, { signal: ended, ref: false }).catch(() => undefined);
      // Something may have been missed, and reading the lists again also finds out whether the server has gone.
      this.events.changed();
    }
  }
}
