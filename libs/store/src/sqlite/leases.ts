import type { Row } from '../driver.js';
import { EXPIRED_LEASE_RETENTION_MS, PRESENCE_LEASE_MS } from '../timing.js';
import type { Database } from './database.js';

/** The leases of live processes. Descriptions have a table of their own so that a renewal does not write them again. */
export class Leases {
  private readonly own = new Map<string, string>();
  private readonly sql;

  constructor(database: Database) {
    this.sql = {
      lease: database.prepare('INSERT INTO leases VALUES (?1, ?2) ON CONFLICT DO UPDATE SET expires = ?2'),
      renew: database.prepare('UPDATE leases SET expires = ? WHERE id = ?'),
      setDescription: database.prepare('INSERT OR REPLACE INTO descriptions VALUES (?, ?)'),
      remove: database.prepare('DELETE FROM leases WHERE id = ?'),
      sweep: database.prepare('DELETE FROM leases WHERE expires < ?'),
      list: database.prepare<[string]>('SELECT id FROM leases WHERE expires > ?'),
      describe: database.prepare<[string]>(
        'SELECT description FROM leases JOIN descriptions USING (id) WHERE id = ? AND expires > ?',
      ),
    };
  }

  get hasAnnounced(): boolean {
    return this.own.size > 0;
  }

  announce(id: string, description: string, now: number): void {
    this.own.set(id, description);
    this.sql.lease.run(id, now + PRESENCE_LEASE_MS);
    this.sql.setDescription.run(id, description);
  }

  renew(now: number): void {
    for (const [id, description] of this.own) {
      if (this.sql.renew.runWithResult(now + PRESENCE_LEASE_MS, id).changes === 0)
        this.announce(id, description, now);
    }
    this.sql.sweep.run(now - EXPIRED_LEASE_RETENTION_MS);
  }

  removeOwn(): void {
    for (const id of this.own.keys()) this.sql.remove.run(id);
    this.own.clear();
  }

  list(at: number): Row {
    return this.sql.list.all(at).flat();
  }

  describe(id: string, at: number): Row {
    return this.sql.describe.get(id, at) ?? [];
  }
}
