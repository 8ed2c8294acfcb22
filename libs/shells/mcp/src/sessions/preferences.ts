import { TercetError, type NoticeLevel, type Site } from 'tercet/shell';
import type { Relay } from './relay.js';
import type { Session } from './sessions.js';

/** What a 2025 client asks for after `initialize`, too late for its session id. */
export interface Preferences {
  readonly level: NoticeLevel;
  readonly subscriptions: readonly string[];
}

export const DEFAULT_PREFERENCES: Preferences = { level: 'info', subscriptions: [] };

const DAY = 86_400_000;
const KEPT_FOR = 30 * DAY;
/** Few clients ever end a session, so what one caller may add is capped, with a record's own cost counted in. */
const BYTES = { eachDay: 32 * 2 ** 20, eachRecord: 256 };

/** Only a session that sets a preference has a record. */
export class PreferenceRecords {
  constructor(
    private readonly store: Site['store'],
    private readonly relay: Relay,
  ) {}

  async read(session: Session | undefined): Promise<Preferences> {
    return (session && (await this.store.get<Preferences>(keyOf(session)))?.value) ?? DEFAULT_PREFERENCES;
  }

  /** @throws TercetError `quota_exceeded` */
  async change(session: Session, amend: (current: Preferences) => Partial<Preferences>): Promise<void> {
    const key = keyOf(session);
    for (;;) {
      const { revision = 0, value: before = DEFAULT_PREFERENCES } =
        (await this.store.get<Preferences>(key)) ?? {};
      const value = { ...before, ...amend(before) };
      const growth =
        JSON.stringify(value).length - JSON.stringify(before).length + (revision ? 0 : BYTES.eachRecord);
      const commit = await this.store.commit([
        { put: key, revision, value, ttl: KEPT_FOR },
        { add: `preferences/${session.caller}`, amount: Math.max(growth, 1), max: BYTES.eachDay, ttl: DAY },
      ]);
      if (commit.applied) return this.relay.broadcast(key);
      if ('add' in commit.refusedBy) {
        throw new TercetError(
          'quota_exceeded',
          'You have stored too many log levels and subscriptions today.',
        );
      }
    }
  }

  /** Calls `listener` when any replica has changed a session's preferences. Returns the way to stop. */
  onChange(session: Session, listener: () => void): () => void {
    return this.relay.on(keyOf(session), listener);
  }
}

function keyOf({ id }: Session): string {
  return `session/${id}`;
}
