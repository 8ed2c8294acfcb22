import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { backoff, isAnonymous, isObject, mapStrings, qualifiedId, withDoubles } from '#core';
import type { Announcement, Caller, Json, JsonObject, Notice, PrivateAnnouncement } from '#core';
import { RemoteError, TransportError } from '../errors.js';
import type { Connection, PendingRequest, RequestOptions } from './connection.js';
import { Connector } from './connector.js';
import { handshake, type McpTarget } from './handshake.js';
import { clientProfile, METHOD_NOT_FOUND } from './protocol.js';
import { Sessions, type SessionsOptions } from './sessions.js';
import { RequestRejected } from './transports/http.js';

export interface McpClientOptions {
  /** Tells the server that it may ask questions and answer with tasks. Calls must then go through `McpCalls`. */
  readonly interactive?: boolean;
  /** Without it, all callers share the gateway's own connection. */
  readonly sessions?: SessionsOptions;
  /** The server's lists may have changed. Without this, the client does not subscribe to changes. */
  readonly onListChanged?: () => void;
  readonly onDisconnect?: (cause: unknown) => void;
  /** Gets changes to resources that are subscribed to, and log messages that came outside any call. */
  readonly announce?: (what: Announcement | PrivateAnnouncement) => void;
  /** Takes credentials out of the text of a log message. */
  readonly redact?: (text: string) => string;
}

const LISTS = {
  tools: ['tools', 'tools/list'],
  resources: ['resources', 'resources/list'],
  resourceTemplates: ['resources', 'resources/templates/list'],
  prompts: ['prompts', 'prompts/list'],
} as const;

const LIST_TIMEOUT_MS = 60_000;
const MAX_PAGES = 1000;
const RESUBSCRIBE_BACKOFF = { first: 1000, longest: 30_000 };

/**
 * A client of one MCP server, of any revision. It connects when it is first used, and again after losing the connection.
 *
 * It takes only types from the official SDK. Many calls share one connection, so a server's question must be matched
 * to the call that caused it, and the SDK's transports hand a message on without saying which request's stream it came
 * on. The SDK's client also does not reconnect when a server has forgotten its session. Each transport has further
 * reasons of its own.
 */
export class McpClient {
  /** The gateway's own connection. */
  private readonly own: Connector;
  /** Absent if all callers share one. */
  readonly sessions?: Sessions;
  private isClosed = false;

  constructor(
    private readonly target: McpTarget,
    private readonly options: McpClientOptions = {},
  ) {
    const { interactive = false, sessions, onListChanged, onDisconnect, announce } = options;
    const profile = clientProfile(interactive);
    this.own = new Connector(profile, async (open) => {
      const connection = await handshake(target, open);
      const { ended } = connection;
      ended.addEventListener('abort', () => this.isClosed || onDisconnect?.(ended.reason));
      connection.onResourceChanged = (resource) => announce?.({ resource });
      if (onListChanged) void subscribeToChanges(connection, onListChanged);
      return connection;
    });
    this.sessions =
      sessions &&
      new Sessions(target, profile, this.own, sessions, (connection, caller) =>
        this.listenFor(caller, connection),
      );
  }

  /** Whether the server is a child process, which only this process can reach. */
  get isChild(): boolean {
    return 'command' in this.target;
  }

  /** Sends a request: it goes a second time only if the server rejected the first because its session was lost. */
  start(method: string, params: JsonObject, options: RequestOptions): PendingRequest {
    let pending: PendingRequest | undefined;
    let canceled: { reason: unknown } | undefined;
    const send = async (connection: Connection, mayRetry: boolean): Promise<JsonObject> => {
      if (canceled) throw canceled.reason;
      try {
        return await (pending = connection.start(method, params, options)).result;
      } catch (error) {
        if (!(error instanceof RequestRejected && error.sessionLost && mayRetry)) throw error;
        connection.retire(error);
        return attempt(false);
      }
    };
    const { onBehalfOf } = options;
    const attempt = (mayRetry: boolean): Promise<JsonObject> => {
      const sendOn = (connection: Connection) => send(connection, mayRetry);
      return onBehalfOf && this.sessions ? this.sessions.send(onBehalfOf, sendOn) : this.own.use(sendOn);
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

  /** Subscribes to a resource in the caller's session, until the signal aborts or the connection ends. */
  async subscribe(uri: string, caller: Caller, signal: AbortSignal, onAsked: () => void): Promise<void> {
    const hold = (connection: Connection) =>
      connection.subscriptions.hold(uri, signal, onAsked).then(() => ({}));
    await (this.sessions ? this.sessions.send({ caller, taskId: '' }, hold) : hold(await this.own.get()));
  }

  redacted(notice: Notice): Notice {
    const { redact } = this.options;
    return redact ? { ...notice, data: mapStrings(notice.data, redact) } : notice;
  }

  /** What the server said of itself in the handshake. */
  async describe(): Promise<Pick<Connection, 'capabilities' | 'instructions'>> {
    return this.own.get();
  }

  /** Every page of a list. It is empty if the server has no such thing. */
  async list(what: keyof typeof LISTS): Promise<unknown[]> {
    const [capability, method] = LISTS[what];
    const { capabilities } = await this.own.get();
    // Many small servers have tools without saying so.
    if (!capabilities[capability] && what !== 'tools') return [];
    const pages: unknown[][] = [];
    const cursors = new Set<Json | undefined>();
    const read = async (cursor?: Json): Promise<void> => {
      cursors.add(cursor);
      const page = await this.request(method, { cursor }, { timeout: LIST_TIMEOUT_MS });
      const items = page[what] ?? [];
      if (!Array.isArray(items)) throw new TransportError(`The answer to ${method} is not a list.`, false);
      // An empty cursor is valid, but many servers mean "no more" by it, and then start again or refuse it.
      // Others give a cursor that leads back to a page that has been read.
      const mayRepeat = cursor === '' || cursors.has(page.nextCursor);
      if (mayRepeat && pages.some((earlier) => isDeepStrictEqual(earlier, items))) return;
      if (pages.push(items) > MAX_PAGES) throw new TransportError(`${method} has too many pages.`, false);
      if (page.nextCursor === '') await read('').catch(unlessRefused);
      else if (page.nextCursor) await read(page.nextCursor);
    };
    await read().catch((error: unknown) => {
      if (!(error instanceof RemoteError && error.rpcCode === METHOD_NOT_FOUND)) throw error;
    });
    return withDoubles(pages.flat());
  }

  /** Ends a caller's session or child processes, wherever they are. */
  async endSessionOf(caller: Caller): Promise<void> {
    await this.sessions?.end(caller);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all([this.own.close(), this.sessions?.close()]);
  }

  /** Anonymous callers share an id, so nothing can be announced to one of them. */
  private listenFor(caller: Caller, connection: Connection): void {
    const announce = isAnonymous(caller) ? undefined : this.options.announce;
    const to = qualifiedId(caller);
    connection.onResourceChanged = (resource) => announce?.({ to, resource });
    connection.onStrayNotice = (notice) => announce?.({ to, notice: this.redacted(notice) });
  }
}

function unlessRefused(error: unknown): void {
  if (!(error instanceof RemoteError || error instanceof RequestRejected)) throw error;
}

/** Keeps open the stream on which the server announces changes, if it has one, for as long as the connection lasts. */
async function subscribeToChanges(connection: Connection, onListChanged: () => void): Promise<void> {
  const { ended, transport, headers, capabilities } = connection;
  connection.onListChanged = onListChanged;
  const changing = ['tools', 'resources', 'prompts'].filter((kind) => {
    const declared = capabilities[kind];
    return isObject(declared) && declared.listChanged;
  });
  const notifications = Object.fromEntries(changing.map((kind) => [`${kind}ListChanged`, true]));
  const listen = async () => {
    if (!connection.modern) return transport.listen?.(headers, ended);
    if (changing.length === 0) return false;
    return connection.start('subscriptions/listen', { notifications }, { timeout: Infinity }).result;
  };
  for (let attempts = 1; !ended.aborted; attempts++) {
    const isSupported = await listen().catch((error: unknown) => !(error instanceof RemoteError));
    if (!isSupported) return;
    const pause = backoff(attempts, RESUBSCRIBE_BACKOFF);
    await sleep(pause, undefined, { signal: ended, ref: false }).catch(() => undefined);
    // A change may have been missed. Reading the lists again also shows whether the server has gone.
    onListChanged();
  }
}
