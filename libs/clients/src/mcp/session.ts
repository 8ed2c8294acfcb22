import { backoff, isAnonymous, type Caller, type CallerIdentity, type JsonObject } from '#core';
import { RequestAborter } from '#outbound';
import type { Connection } from './connection.js';
import { Connector } from './connector.js';
import { handshake, type HttpTarget, type McpTarget, type Open } from './handshake.js';
import type { ClientProfile } from './protocol.js';
import { HttpTransport, RequestRejected } from './transports/http.js';

/** What any process needs to go on with a Streamable HTTP session. It is a stored format. */
export interface SessionState extends JsonObject {
  readonly id: string;
  readonly url: string;
  readonly headers: Record<string, string>;
  readonly capabilities: JsonObject;
}

/** A session as operators see it. It never has the session's id, with which anyone might use it. */
export interface OpenSession {
  readonly caller: CallerIdentity;
  readonly idleMs: number;
}

/** Where the processes of a deployment keep their callers' sessions of one server. */
export interface SessionStore {
  /**
   * The caller's session, which is marked as used now.
   * @param lostId A session that the server has forgotten. It is removed, if it is still the caller's.
   */
  use(caller: Caller, lostId?: string): Promise<SessionState | undefined>;
  /** Gives the one that is kept, which is another if another process was first. */
  add(caller: Caller, state: SessionState): Promise<SessionState>;
  /** Of one tenant, or else of all callers. */
  count(tenant?: string): Promise<number>;
  /** Those that were used last. */
  latest(limit: number): Promise<OpenSession[]>;
  /** Removes those last used before `ageMs` ago. Each is given to only one process. */
  takeIdle(ageMs: number): AsyncIterable<{ caller: Caller; state: SessionState }>;
  take(caller: Caller): Promise<SessionState | undefined>;
  /** Sends a message to every process that has subscribed, this one included. */
  publish(message: JsonObject): Promise<void>;
  subscribe(listener: (message: JsonObject) => void): Promise<() => void>;
}

export interface SessionOptions {
  readonly profile: ClientProfile;
  readonly store: SessionStore;
  /** Runs `open` if there is room for one more session. */
  withRoom(open: () => Promise<Connection>): Promise<Connection>;
  /** Whether the server is known to speak only a revision before 2026-07-28. */
  isLegacy(): boolean;
  readonly onConnect: (connection: Connection) => void;
  /** Gets a question that came while this process had no call open in the session. */
  readonly onStrayQuestion: (request: JsonObject) => void;
  /** Whether to open the session's own stream, which takes a socket. */
  readonly listens: boolean;
}

/** A server may ask on its stream as soon as it has a call. Some send no headers until then, so the wait is short. */
const STREAM_WAIT_MS = 500;
const STREAM_BACKOFF = { first: 1000, longest: 30_000 };

/** One caller's session of an HTTP server, or their child process, as this process holds it. */
export class Session {
  readonly connector: Connector;
  /** How many requests are under way. */
  requests = 0;
  usedAt = performance.now();
  /** Set if this process is to forget it as soon as no request is under way. */
  isTransient = false;
  /** Set if the session is in the store, with the time at which that was last seen to be so. */
  stored?: { readonly id: string; seenAt: number };
  private lostId?: string;
  /** A connection whose session is not for the store. One that is would count toward the cap twice. */
  private local?: Connection;

  constructor(
    readonly key: string,
    readonly caller: Caller,
    private readonly target: McpTarget,
    private readonly options: SessionOptions,
  ) {
    this.connector = new Connector(options.profile, async (open) => {
      const connection = await this.establish(open);
      options.onConnect(connection);
      if (options.listens) await this.listen(connection);
      return connection;
    });
  }

  /** Whether it holds state that no other process could go on with. */
  get isLocal(): boolean {
    const { local } = this;
    return local !== undefined && local.keepsState && !local.end;
  }

  /** Tells the store that it is in use, and learns whether it has been replaced. An outage changes nothing. */
  async touch(): Promise<void> {
    const { stored, caller } = this;
    if (!stored) return;
    stored.seenAt = performance.now();
    const current = await this.options.store.use(caller).catch(() => stored);
    if (this.stored === stored && current?.id !== stored.id)
      this.connector.ready?.retire(new Error('The session has been replaced.'));
  }

  async close(): Promise<void> {
    if (this.stored) this.connector.detach();
    else await this.connector.close();
  }

  private async establish(open: Open): Promise<Connection> {
    const { caller, target, options } = this;
    const cause = this.connector.ready?.end?.cause;
    if (cause instanceof RequestRejected && this.stored) this.lostId = this.stored.id;
    this.stored = undefined;
    const create = () => handshake({ ...target, isLegacy: options.isLegacy() }, open);
    if ('command' in target || isAnonymous(caller))
      return options.withRoom(async () => (this.local = await create()));

    const known = await options.store.use(caller, this.lostId);
    if (known) return this.resume(known, target, open);
    return options.withRoom(async () => {
      const connection = await create();
      const { transport, headers = {}, capabilities } = connection;
      if (!(transport instanceof HttpTransport) || !transport.sessionId) return (this.local = connection);
      const own = { id: transport.sessionId, url: transport.url.href, headers, capabilities };
      const kept = await options.store.add(caller, own);
      return kept.id === own.id ? this.markStored(connection, own) : this.resume(kept, target, open);
    });
  }

  private async resume(state: SessionState, { request, maxBytes }: HttpTarget, open: Open) {
    const { id, url, headers, capabilities } = state;
    const connection = await open(
      (receiver) => new HttpTransport(new URL(url), request, maxBytes, receiver, id),
    );
    return this.markStored(Object.assign(connection, { modern: false, headers, capabilities }), state);
  }

  private markStored(connection: Connection, { id }: SessionState): Connection {
    this.stored = { id, seenAt: performance.now() };
    connection.shareSession(this.options.onStrayQuestion);
    return connection;
  }

  /**
   * Keeps open the stream on which the server pings and may ask. Most servers give it to one process at a time.
   * Resolves once the server has answered the first request for it.
   */
  private listen(connection: Connection): Promise<unknown> | undefined {
    const { transport, headers } = connection;
    if (!(transport instanceof HttpTransport) || !transport.sessionId) return undefined;
    const aborter = new RequestAborter();
    connection.onEnd = (cause) => aborter.abort(cause);
    return new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, STREAM_WAIT_MS).unref();
      const onAnswer = () => {
        clearTimeout(timer);
        resolve();
      };
      const listen = async (attempts: number) => {
        const isSupported = await transport.listen(headers, aborter, onAnswer).catch(() => true);
        onAnswer();
        if (!isSupported || connection.end) return;
        setTimeout(
          () => connection.end ?? void listen(attempts + 1),
          backoff(attempts, STREAM_BACKOFF),
        ).unref();
      };
      void listen(1);
    });
  }
}
