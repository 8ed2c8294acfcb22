import {
  prefixedStore,
  quote,
  TercetError,
  timePosition,
  type Caller,
  type Change,
  type PrefixedStore,
  type Store,
  type Update,
} from '#core';
import { endOf, type Agent } from './agent.js';
import { trustedActions } from './rules.js';
import type { DirectorySettings } from './settings.js';

/*
 * An agent is two records, always written together: its entry, which lasts as long as its lease, and the reservation
 * of its id, which lasts a week longer and says whose it is.
 */
const entryKey = (agentId: string) => `directory/entry/${agentId}`;
const reservationKey = (agentId: string) => `directory/reservation/${agentId}`;

export const INDEX = {
  all: 'directory/all',
  action: (action: string) => `directory/action/${action}`,
  /** By `changedAt`, from which each process keeps its index of words up to date. */
  changed: 'directory/changed',
  /** Separate from the action's own index, so that untrusted agents with the same action cannot crowd these out. */
  trusted: (action: string, registrant: string) => `directory/trusted/${action} ${registrant}`,
  entries: (owner: string) => `directory/entries/${owner}`,
  reservations: (owner: string) => `directory/reservations/${owner}`,
};

const SCAN_PAGE_SIZE = 100;
const RESERVED_MS = 7 * 86_400_000;
/** Without this limit, short leases would be a way to hold any number of ids. */
const RESERVATIONS_PER_ENTRY = 10;

export type NewAgent = Omit<Agent, 'expiresAt' | 'changedAt'>;

/** One tenant's entries in the store, and who may change each. Each tenant has its own, under ids of its own. */
export class Registry {
  private readonly store: PrefixedStore;
  /** The store's clock. */
  readonly now: () => number;

  constructor(
    store: Store,
    private readonly settings: DirectorySettings,
    readonly tenant?: string,
  ) {
    this.now = () => store.now();
    this.store = tenant === undefined ? store : prefixedStore(store, `tenant/${JSON.stringify(tenant)}/`);
  }

  async get(agentId: string): Promise<Agent | undefined> {
    return (await this.store.get<Agent>(entryKey(agentId)))?.value;
  }

  /** The agents in an index that have actions past a position. */
  async list(index: string, limit: number, above?: string): Promise<Agent[]> {
    return (await this.store.range<Agent>(index, { above, limit })).map(({ value }) => value);
  }

  /** Whole agents in the order of their ids, for operators. */
  page({ action, after, limit }: { action?: string; after?: string; limit: number }): Promise<Agent[]> {
    return this.list(action ? INDEX.action(action) : INDEX.all, limit, after && endOf(after));
  }

  /** Every agent, or those that were registered since some time. */
  async *scan(since?: number): AsyncGenerator<Agent> {
    const index = since === undefined ? INDEX.all : INDEX.changed;
    for (let above = since === undefined ? undefined : timePosition(since); ;) {
      const page = await this.store.range<Agent>(index, { above, limit: SCAN_PAGE_SIZE });
      yield* page.map(({ value }) => value);
      above = page[SCAN_PAGE_SIZE - 1]?.position;
      if (!above) return;
    }
  }

  count(index: string): Promise<number> {
    return this.store.count(index);
  }

  /** @throws TercetError `forbidden` or `quota_exceeded` */
  async put(given: NewAgent): Promise<Agent> {
    const { agentId, registrant } = given;
    const before = { isListed: false, isReserved: false };
    const agent = await this.update(agentId, registrant, async (current, reservationRevision) => {
      before.isListed = current !== undefined;
      before.isReserved = reservationRevision > 0;
      if (!current) await this.checkQuota(registrant, 1, before.isReserved ? 0 : 1);
      return this.lease({ ...given, changedAt: this.now() }, reservationRevision);
    });
    if (before.isListed) return agent as Agent;
    try {
      // Concurrent registrations all pass the first check, so those that end up past the limit undo themselves.
      await this.checkQuota(registrant, 0, 0);
      return agent as Agent;
    } catch (error) {
      const created = [entryKey(agentId), ...(before.isReserved ? [] : [reservationKey(agentId)])];
      await this.store.commit(created.map((remove) => ({ remove, revision: 1 })));
      throw error;
    }
  }

  /** @throws TercetError `forbidden` or `not_found` */
  async renew(agentId: string, registrant: Caller): Promise<Agent> {
    const agent = await this.update(agentId, registrant, (current, reservationRevision) => {
      if (!current) throw notRegistered(agentId);
      return this.lease({ ...current, registrant }, reservationRevision);
    });
    return agent as Agent;
  }

  /**
   * The id stays reserved, so that nobody can take the place of an agent that is only restarting.
   * @throws TercetError `forbidden` or `not_found`
   */
  async remove(agentId: string, registrant: Caller): Promise<void> {
    await this.update(agentId, registrant, (current, reservationRevision) => {
      if (!current) throw notRegistered(agentId);
      return { remove: true, also: [reserve(current, reservationRevision, 0)] };
    });
  }

  /** Removes all of a registrant's entries and frees their ids. Resolves to how many entries there were. */
  async erase(registrant: string): Promise<number> {
    let entries = 0;
    for (;;) {
      const reserved = await this.store.range(INDEX.reservations(registrant), { limit: 100 });
      if (reserved.length === 0) return entries;
      for (const { position: agentId, revision } of reserved) {
        const entry = await this.store.get(entryKey(agentId));
        const { applied } = await this.store.commit([
          { remove: reservationKey(agentId), revision },
          ...(entry ? [{ remove: entryKey(agentId), revision: entry.revision }] : []),
        ]);
        if (applied && entry) entries++;
      }
    }
  }

  /** `store.update` on an entry, if the id is free or the caller's. Resolves to the entry, unless it was removed. */
  private async update(
    agentId: string,
    caller: Caller,
    change: (
      current: Agent | undefined,
      reservationRevision: number,
    ) => Update<Agent> | Promise<Update<Agent>>,
  ): Promise<Agent | undefined> {
    const { stored } = await this.store.update<Agent>(entryKey(agentId), async (current) => {
      const reservation = await this.store.get<string>(reservationKey(agentId));
      if ((current?.registrant.id ?? reservation?.value ?? caller.id) !== caller.id)
        throw new TercetError('forbidden', `The agentId ${quote(agentId)} belongs to another registrant.`);
      return change(current, reservation?.revision ?? 0);
    });
    return stored?.value;
  }

  /** The entry and its reservation, with a lease that starts now. */
  private lease(given: Omit<Agent, 'expiresAt'>, reservationRevision: number): Update<Agent> {
    const ttl = given.ttl * 1000;
    const agent = { ...given, expiresAt: new Date(Date.now() + ttl).toISOString() };
    const names = [
      INDEX.all,
      INDEX.entries(agent.registrant.id),
      ...agent.capabilities.map(({ action }) => INDEX.action(action)),
      ...trustedActions(this.settings, agent).map(({ action, registrant }) =>
        INDEX.trusted(action, registrant),
      ),
    ];
    const indexes = Object.fromEntries(names.map((name) => [name, endOf(agent.agentId)]));
    indexes[INDEX.changed] = `${timePosition(agent.changedAt ?? 0)} ${agent.agentId}`;
    return { value: agent, indexes, ttl, also: [reserve(agent, reservationRevision, ttl)] };
  }

  private async checkQuota({ id }: Caller, newEntries: number, newReservations: number): Promise<void> {
    const { entries: max } = this.settings;
    const [entries, reservations] = await Promise.all([
      this.count(INDEX.entries(id)),
      this.count(INDEX.reservations(id)),
    ]);
    if (entries + newEntries > max) {
      throw new TercetError('quota_exceeded', `You are at the limit of ${max} entries (directory.entries).`);
    }
    if (reservations + newReservations > max * RESERVATIONS_PER_ENTRY) {
      const limit = `${max * RESERVATIONS_PER_ENTRY} ids in a week (${RESERVATIONS_PER_ENTRY} times directory.entries)`;
      throw new TercetError('quota_exceeded', `You are at the limit of ${limit}. Use one of them again.`);
    }
  }
}

function reserve({ agentId, registrant }: Agent, revision: number, leaseMs: number): Change {
  return {
    put: reservationKey(agentId),
    revision,
    value: registrant.id,
    indexes: { [INDEX.reservations(registrant.id)]: agentId },
    ttl: leaseMs + RESERVED_MS,
  };
}

function notRegistered(agentId: string): TercetError {
  return new TercetError(
    'not_found',
    `No agent ${quote(agentId)} is registered. Its lease may have run out.`,
  );
}
