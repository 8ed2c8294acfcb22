import { InFlight, isAnonymous, isObject, qualifiedId, TercetError } from '#core';
import type { Caller, CallIdentity, JsonObject } from '#core';
import type { HttpRequest } from '../http.js';
import type { Connection } from './connection.js';
import type { Connector } from './connector.js';
import type { McpTarget } from './handshake.js';
import type { ClientProfile } from './protocol.js';
import { Session, type OpenSession, type SessionState, type SessionStore } from './session.js';
import { endSession } from './transports/http.js';

type Send = (connection: Connection) => Promise<JsonObject>;

export interface SessionsOptions {
  readonly store: SessionStore;
  /** The most that may be open: in the store and this process together. */
  readonly max: number;
  readonly idleMs: number;
  /** Set if each caller has credentials of their own. No two then share a connection, even to a stateless server. */
  readonly requestFor?: (caller: Caller) => HttpRequest;
}

/** The sessions in the store, and the child processes of this process. */
export interface SessionsReport {
  readonly open: number;
  readonly max: number;
  /** Those that were used last. */
  readonly latest: readonly OpenSession[];
}

interface Opening {
  readonly caller: Caller;
  readonly done: Promise<unknown>;
}

/** How many sessions a process keeps at hand, each with a socket. It reads any other from the store again. */
const CACHED_SESSIONS = 256;
const REPORTED_SESSIONS = 50;
const MAX_SWEEP_INTERVAL_MS = 30_000;
/** Anyone can make anonymous calls, so those may take only this share of the sessions. */
const ANONYMOUS_SHARE = 1 / 4;
/** A tenant may take this share of what the others have left, so that the next one still finds room. */
const TENANT_SHARE = 3 / 4;

/** Gives each caller of one server a session or a child process of their own, and each anonymous call likewise. */
export class Sessions {
  private readonly sessions = new InFlight<Session, string>();
  private readonly opening = new InFlight<Opening>();
  private readonly intervalMs: number;
  private timer?: NodeJS.Timeout;
  private subscribing?: Promise<(() => void) | undefined>;
  /** What the server has been seen to send on sessions' own streams. */
  private readonly unsolicited = new Set<'ping' | 'other'>();
  private isClosed = false;

  /** @param own The gateway's own connection, which shows whether the server keeps anything. */
  constructor(
    private readonly target: McpTarget,
    private readonly profile: ClientProfile,
    private readonly own: Connector,
    private readonly options: SessionsOptions,
    private readonly onConnect: (connection: Connection, caller: Caller) => void,
  ) {
    this.intervalMs = Math.min(options.idleMs / 4, MAX_SWEEP_INTERVAL_MS);
  }

  /** Sends a request on the connection that this call may use. */
  send(call: CallIdentity, send: Send): Promise<JsonObject> {
    // Once the server is known to keep state, callers' sessions do not depend on the gateway's own.
    if ('command' in this.target || this.options.requestFor || this.own.ready?.keepsState)
      return this.sendInSession(call, send);
    return this.own.use((shared) => (shared.keepsState ? this.sendInSession(call, send) : send(shared)));
  }

  private async sendInSession(call: CallIdentity, send: Send): Promise<JsonObject> {
    const key = isAnonymous(call.caller) ? `anonymous ${call.taskId}` : qualifiedId(call.caller);
    const session = this.sessions.get(key) ?? this.create(key, call.caller);
    let result: JsonObject | undefined;
    session.requests++;
    try {
      if (session.stored && performance.now() - session.stored.seenAt > this.intervalMs)
        await session.touch();
      return (result = await send(await session.connector.get()));
    } finally {
      session.usedAt = performance.now();
      const isUnwanted = isAnonymous(call.caller)
        ? !callGoesOn(result)
        : session.isTransient && !session.isLocal;
      // It may have been ended meanwhile, and was then left for this request to finish in.
      if (--session.requests === 0 && (isUnwanted || this.sessions.get(key) !== session))
        void this.drop(session);
    }
  }

  async report(): Promise<SessionsReport> {
    const { store, max } = this.options;
    const local = this.sessions
      .filter(({ isLocal }) => isLocal)
      .map(({ caller: { id, tenant }, requests, usedAt }) => ({
        caller: { id, tenant },
        idleMs: requests > 0 ? 0 : performance.now() - usedAt,
      }));
    const [count, stored] = await Promise.all([store.count(), store.latest(REPORTED_SESSIONS)]);
    const latest = [...local, ...stored].sort((a, b) => a.idleMs - b.idleMs).slice(0, REPORTED_SESSIONS);
    return { open: local.length + count, max, latest };
  }

  /** Ends a caller's session or child processes, in every process. */
  async end(caller: Caller): Promise<void> {
    await this.endEverywhere(caller, await this.options.store.take(caller));
  }

  /** Stored sessions go on, for the other processes and the next. */
  async close(): Promise<void> {
    this.isClosed = true;
    clearInterval(this.timer);
    await Promise.all([...this.sessions.values()].map((session) => session.close()));
    (await this.subscribing)?.();
  }

  private create(key: string, caller: Caller): Session {
    if (this.isClosed) throw new TercetError('tool_unavailable', 'The connection was closed.');
    const { store } = this.options;
    this.timer ??= setInterval(() => void this.sweep().catch(() => undefined), this.intervalMs).unref();
    this.subscribing ??= store
      .subscribe((message) => this.onMessage(message))
      .catch(() => (this.subscribing = undefined));
    // Past the limit it is the newcomer that is forgotten, while it is young and cheap to collect.
    const isTransient = this.sessions.size >= CACHED_SESSIONS && !this.serverPings;
    const session = new Session(key, caller, this.targetFor(caller), {
      profile: this.profile,
      store,
      listens: !isTransient || this.unsolicited.size > 0,
      isLegacy: () => this.own.ready?.modern === false,
      withRoom: (open) => this.withRoom(caller, open),
      onStrayQuestion: (request) => void store.publish({ key, request }).catch(() => undefined),
      onConnect: (connection) => {
        connection.onUnsolicited = (method) => this.unsolicited.add(method === 'ping' ? method : 'other');
        this.onConnect(connection, caller);
      },
    });
    session.isTransient = isTransient;
    this.sessions.set(key, session);
    return session;
  }

  private targetFor(caller: Caller): McpTarget {
    const { requestFor } = this.options;
    return requestFor ? { ...this.target, request: requestFor(caller) } : this.target;
  }

  private withRoom(caller: Caller, open: () => Promise<Connection>): Promise<Connection> {
    const done = this.checkRoom(caller, [...this.opening.values()]).then(open);
    const id = this.opening.add({ caller, done });
    return done.finally(() => this.opening.remove(id));
  }

  /** @throws TercetError `quota_exceeded` */
  private async checkRoom(caller: Caller, ahead: readonly Opening[]): Promise<void> {
    const { max, store } = this.options;
    const local = this.sessions.filter(({ isLocal }) => isLocal);
    const anonymous = [...local, ...ahead].filter((each) => isAnonymous(each.caller));
    if (isAnonymous(caller) && anonymous.length >= max * ANONYMOUS_SHARE)
      throw noRoom('anonymous callers may have');
    const count = async (tenant?: string) => {
      const among = (all: readonly { caller: Caller }[]) =>
        all.filter((each) => tenant === undefined || each.caller.tenant === tenant).length;
      const open = among(local) + ('command' in this.target ? 0 : await store.count(tenant));
      return { open, atMost: open + among(ahead) };
    };
    const all = await count();
    if (all.open >= max) throw noRoom(`it may have (${max})`);
    // No tenant can have reached its share before all together have.
    const own =
      caller.tenant !== undefined && all.atMost >= max * TENANT_SHARE && (await count(caller.tenant));
    const isOverShare = (key: 'open' | 'atMost') =>
      own && own[key] >= (max - all[key] + own[key]) * TENANT_SHARE;
    if (all.atMost < max && !isOverShare('atMost')) return;
    if (isOverShare('open')) throw noRoom('one tenant may have');
    // Those ahead may fail, or may be in the store's count already.
    await Promise.allSettled(ahead.map(({ done }) => done));
    return this.checkRoom(caller, []);
  }

  /** Such a server may end a session that does not answer, so none is forgotten while it lasts. */
  private get serverPings(): boolean {
    return this.unsolicited.has('ping');
  }

  /** Forgets a session, and closes it unless a request is still under way. */
  private async drop(session: Session): Promise<void> {
    if (this.sessions.get(session.key) === session) this.sessions.remove(session.key);
    if (session.requests === 0) await session.close();
  }

  private async sweep(): Promise<void> {
    const { store, idleMs } = this.options;
    await Promise.all(
      [...this.sessions.values()].map(async (session) => {
        if (session.requests > 0) return session.touch();
        const unusedMs = performance.now() - session.usedAt;
        // Another process may be using a stored one, so only the store can tell that it is idle.
        const isIdle = unusedMs > idleMs && !session.stored;
        const isInTheWay = unusedMs > this.intervalMs && this.sessions.size >= CACHED_SESSIONS;
        if (isIdle || (isInTheWay && !session.isLocal && !this.serverPings)) await this.drop(session);
      }),
    );
    if ('command' in this.target) return;
    // The store hears of a session's use only once in each interval.
    for await (const { caller, state } of store.takeIdle(idleMs + this.intervalMs))
      await this.endEverywhere(caller, state);
  }

  private async endEverywhere(caller: Caller, state: SessionState | undefined): Promise<void> {
    const target = this.targetFor(caller);
    await this.options.store.publish({ key: qualifiedId(caller), ended: state?.id ?? true });
    if (state && 'url' in target)
      await endSession(new URL(state.url), target.request, state.id, state.headers.cookie);
  }

  private onMessage({ key, ended, request }: JsonObject): void {
    const session = this.sessions.get(key as string);
    if (!session) return;
    if (ended === true || (ended && ended === session.stored?.id)) void this.drop(session);
    else if (isObject(request)) session.connector.ready?.receiveForwarded(request);
  }
}

function noRoom(limit: string): TercetError {
  const advice = 'Try again later, or ask the operator to raise its "sessions.max".';
  return new TercetError('quota_exceeded', `It has as many sessions as ${limit}. ${advice}`);
}

/** Whether a result leaves a task or a question open, which a later request in the same session takes up. */
function callGoesOn(result: JsonObject | undefined): boolean {
  if (!result) return false;
  const { resultType, task, status } = result;
  if (resultType === 'task' || resultType === 'input_required' || isObject(task)) return true;
  if (typeof status === 'string') return status === 'working' || status === 'input_required';
  // The acknowledgement of an answer has nothing in it.
  return Object.keys(result).every((key) => key === 'resultType' || key === '_meta');
}
