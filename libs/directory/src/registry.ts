import { quote, TercetError, type Caller, type Change, type Store } from '#core';
import { endOf, type Agent } from './agent.js';
import { trustIn } from './rules.js';
import type { DirectorySettings } from './settings.js';
import { indexedWords } from './words.js';

/*
 * An agent is two records, always written together: its entry, which lasts as long as its lease, and the reservation
 * of its id, which lasts a week longer and says whose it is.
 */
const entryKey = (agentId: string) => `directory/entry/${agentId}`;
const reservationKey = (agentId: string) => `directory/reservation/${agentId}`;

export const INDEX = {
  all: 'directory/all',
  action: (action: string) => `directory/action/${action}`,
  word: (word: string) => `directory/word/${word}`,
  /** Apart from the action's own index, so that any number of other claimants cannot crowd these out. */
  trusted: (action: string, registrant: string) => `directory/trusted/${action} ${registrant}`,
  entries: (owner: string) => `directory/entries/${owner}`,
  reservations: (owner: string) => `directory/reservations/${owner}`,
};

const RESERVED_MS = 7 * 86_400_000;
/** Or short leases would be a way to hold any number of ids. */
const RESERVATIONS_PER_ENTRY = 10;

export type Draft = Omit<Agent, 'expiresAt'>;

interface Held {
  readonly agent?: Agent;
  readonly entryRevision: number;
  readonly reservationRevision: number;
}

/** The directory's entries in the store, and who may change each. */
export class Registry {
  constructor(
    private readonly store: Store,
    private readonly settings: DirectorySettings,
  ) {}

  async get(agentId: string): Promise<Agent | undefined> {
    return (await this.store.get<Agent>(entryKey(agentId)))?.value;
  }

  /** The agents in an index that have offers past a position. */
  async list(index: string, limit: number, above?: string): Promise<Agent[]> {
    return (await this.store.range<Agent>(index, { above, limit })).map(({ value }) => value);
  }

  /** Whole agents in the order of their ids, for operators. */
  page({ action, after, limit }: { action?: string; after?: string; limit: number }): Promise<Agent[]> {
    return this.list(action ? INDEX.action(action) : INDEX.all, limit, after && endOf(after));
  }

  count(index: string): Promise<number> {
    return this.store.count(index);
  }

  /** @throws TercetError `forbidden` or `quota_exceeded` */
  async put(draft: Draft): Promise<Agent> {
    const { agentId, registrant } = draft;
    for (;;) {
      const held = await this.read(agentId, registrant);
      if (!held.agent) await this.checkQuota(registrant, 1, held.reservationRevision === 0 ? 1 : 0);
      const agent = await this.lease(draft, held);
      if (!agent) continue;
      // Registrations that race all pass the first check, so those that end up past the limit take themselves back.
      if (!held.agent)
        await this.checkQuota(registrant, 0, 0).catch((error: unknown) => this.undo(agent, held, error));
      return agent;
    }
  }

  /** @throws TercetError `forbidden` or `not_found` */
  async renew(agentId: string, registrant: Caller): Promise<Agent> {
    for (;;) {
      const held = await this.read(agentId, registrant);
      if (!held.agent) throw absent(agentId);
      const agent = await this.lease({ ...held.agent, registrant }, held);
      if (agent) return agent;
    }
  }

  /**
   * The id stays reserved, so that nobody can take the place of an agent that is only restarting.
   * @throws TercetError `forbidden` or `not_found`
   */
  async remove(agentId: string, registrant: Caller): Promise<void> {
    for (;;) {
      const held = await this.read(agentId, registrant);
      if (!held.agent) throw absent(agentId);
      const { applied } = await this.store.commit([
        { remove: entryKey(agentId), revision: held.entryRevision },
        reserve(held.agent, held, 0),
      ]);
      if (applied) return;
    }
  }

  private async read(agentId: string, caller: Caller): Promise<Held> {
    const [entry, reservation] = await Promise.all([
      this.store.get<Agent>(entryKey(agentId)),
      this.store.get<string>(reservationKey(agentId)),
    ]);
    if ((entry?.value.registrant.id ?? reservation?.value ?? caller.id) !== caller.id) {
      throw new TercetError('forbidden', `The agentId ${quote(agentId)} belongs to another registrant.`);
    }
    return {
      agent: entry?.value,
      entryRevision: entry?.revision ?? 0,
      reservationRevision: reservation?.revision ?? 0,
    };
  }

  /** Starts a new lease, unless either record has changed since it was read. */
  private async lease(draft: Draft, held: Held): Promise<Agent | undefined> {
    const ttl = draft.ttl * 1000;
    const agent = { ...draft, expiresAt: new Date(Date.now() + ttl).toISOString() };
    const names = [
      INDEX.all,
      INDEX.entries(agent.registrant.id),
      ...agent.capabilities.map(({ action }) => INDEX.action(action)),
      ...trustIn(this.settings, agent).map(({ action, registrant }) => INDEX.trusted(action, registrant)),
      ...indexedWords(agent).map(INDEX.word),
    ];
    const indexes = Object.fromEntries(names.map((name) => [name, endOf(agent.agentId)]));
    const { applied } = await this.store.commit([
      { put: entryKey(agent.agentId), revision: held.entryRevision, value: agent, indexes, ttl },
      reserve(agent, held, ttl),
    ]);
    return applied ? agent : undefined;
  }

  private async checkQuota({ id }: Caller, newEntries: number, newReservations: number): Promise<void> {
    const { entries: most } = this.settings;
    const [entries, reservations] = await Promise.all([
      this.count(INDEX.entries(id)),
      this.count(INDEX.reservations(id)),
    ]);
    if (entries + newEntries > most) {
      throw new TercetError('quota_exceeded', `You are at the limit of ${most} entries (directory.entries).`);
    }
    if (reservations + newReservations > most * RESERVATIONS_PER_ENTRY) {
      const limit = `${most * RESERVATIONS_PER_ENTRY} ids in a week (${RESERVATIONS_PER_ENTRY} times directory.entries)`;
      throw new TercetError('quota_exceeded', `You are at the limit of ${limit}. Use one of them again.`);
    }
  }

  private async undo({ agentId }: Agent, before: Held, reason: unknown): Promise<never> {
    const reservation = before.reservationRevision === 0 ? [reservationKey(agentId)] : [];
    await this.store.commit([entryKey(agentId), ...reservation].map((remove) => ({ remove, revision: 1 })));
    throw reason;
  }
}

function reserve({ agentId, registrant }: Agent, held: Held, lease: number): Change {
  return {
    put: reservationKey(agentId),
    revision: held.reservationRevision,
    value: registrant.id,
    indexes: { [INDEX.reservations(registrant.id)]: agentId },
    ttl: lease + RESERVED_MS,
  };
}

function absent(agentId: string): TercetError {
  return new TercetError(
    'not_found',
    `No agent ${quote(agentId)} is registered. Its lease may have run out.`,
  );
}
