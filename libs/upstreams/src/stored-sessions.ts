import { hash } from 'node:crypto';
import type { OpenSession, SessionsOptions, SessionState, SessionStore } from '#clients';
import { qualifiedId, timePosition, type Caller, type JsonObject, type Update } from '#core';
import type { AdapterContext, Deployment } from './adapter.js';
import { callerIndex, PAGE_SIZE, takeRecord, type CallerRecord } from './caller-records.js';
import { actsAsCaller } from './settings.js';

interface SessionRecord extends CallerRecord {
  /** A `Sealed`. Whoever has a session's id may be able to use the session. */
  readonly sealed: string;
}

interface Sealed {
  readonly caller: Caller;
  readonly state: SessionState;
}

const DEFAULTS = { http: { max: 10_000, idle: 30 * 60_000 }, child: { max: 32, idle: 15 * 60_000 } };
/** How long an idle record stays when no process is left to end its session. */
const GRACE_MS = 5 * 60_000;

/** How an MCP upstream keeps its callers apart, unless they are to share one session. */
export function sessionsOf({
  name,
  settings,
  deployment,
  http,
}: AdapterContext): SessionsOptions | undefined {
  if (settings.isolation === 'shared' || !deployment) return undefined;
  const { max, idle } = { ...DEFAULTS[settings.mcp ? 'http' : 'child'], ...settings.sessions };
  const requestFor = actsAsCaller(settings) ? (caller: Caller) => http.for(caller).request : undefined;
  return {
    requestFor,
    store: new StoredSessions(deployment, name, settings.mcp ?? '', idle),
    max,
    idleMs: idle,
  };
}

/** The sessions that callers have of one upstream, by the time of their last use. */
class StoredSessions implements SessionStore {
  /** The name of the index and the channel, and the prefix of the keys. An upstream that moves starts afresh. */
  private readonly name: string;

  constructor(
    private readonly deployment: Deployment,
    upstream: string,
    location: string,
    private readonly idleMs: number,
  ) {
    this.name = `upstream-sessions/${upstream}/${hash('sha256', location).slice(0, 16)}`;
  }

  async use(caller: Caller, lostId?: string): Promise<SessionState | undefined> {
    const { stored } = await this.deployment.store.update<SessionRecord>(this.keyOf(caller), (record) => {
      if (!record) return undefined;
      const state = this.open(record)?.state;
      return state && state.id !== lostId ? this.put(caller, state) : { remove: true };
    });
    return this.open(stored?.value)?.state;
  }

  async add(caller: Caller, state: SessionState): Promise<SessionState> {
    const change = (record?: SessionRecord) => (this.open(record) ? undefined : this.put(caller, state));
    const { stored } = await this.deployment.store.update(this.keyOf(caller), change, 'absent');
    return this.open(stored?.value)?.state ?? state;
  }

  count(tenant?: string): Promise<number> {
    return this.deployment.store.count(this.indexOf(tenant));
  }

  async latest(limit: number): Promise<OpenSession[]> {
    const { store } = this.deployment;
    const page = await store.range<SessionRecord>(this.name, { descending: true, limit });
    return page.flatMap(({ value, position }) => {
      const caller = this.open(value)?.caller;
      const idleMs = Math.max(0, store.now() - parseInt(position));
      return caller ? { caller: { id: caller.id, tenant: caller.tenant }, idleMs } : [];
    });
  }

  async *takeIdle(ageMs: number): AsyncIterable<Sealed> {
    const { store } = this.deployment;
    const range = { below: timePosition(store.now() - ageMs), limit: PAGE_SIZE };
    for (let page; (page = await store.range<SessionRecord>(this.name, range)).length > 0;) {
      for (const { value, revision } of page) {
        const { applied } = await store.commit([{ remove: value.key, revision }]);
        const taken = applied && this.open(value);
        if (taken) yield taken;
      }
    }
  }

  async take(caller: Caller): Promise<SessionState | undefined> {
    return this.open(await takeRecord(this.deployment.store, this.keyOf(caller)))?.state;
  }

  async publish(message: JsonObject): Promise<void> {
    const { store, secrets } = this.deployment;
    await store.commit([{ publish: this.name, message: secrets.seal(this.name, message) }]);
  }

  subscribe(listener: (message: JsonObject) => void): Promise<() => void> {
    const { store, secrets } = this.deployment;
    return store.subscribe(this.name, (text) => {
      const message = text && secrets.open(this.name, text);
      if (message) listener(message as JsonObject);
    });
  }

  private keyOf(caller: Caller): string {
    return `${this.name}/${qualifiedId(caller)}`;
  }

  private indexOf(tenant: string | undefined): string {
    return tenant === undefined ? this.name : `${this.name}/${JSON.stringify(tenant)}`;
  }

  private put(caller: Caller, state: SessionState): Update<SessionRecord> {
    const { store, secrets } = this.deployment;
    const key = this.keyOf(caller);
    const sealed = secrets.seal(this.name, { caller, state } as unknown as JsonObject);
    const position = `${timePosition(store.now())} ${hash('sha256', key).slice(0, 32)}`;
    const indexes = {
      [this.name]: position,
      [this.indexOf(caller.tenant)]: position,
      ...callerIndex(caller, key),
    };
    return { value: { key, sealed }, indexes, ttl: this.idleMs + GRACE_MS };
  }

  private open(record: SessionRecord | undefined): Sealed | undefined {
    const opened = record && (this.deployment.secrets.open(this.name, record.sealed) as Sealed | undefined);
    return opened && this.keyOf(opened.caller) === record.key ? opened : undefined;
  }
}
