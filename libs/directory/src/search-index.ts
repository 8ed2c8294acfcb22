import { setImmediate } from 'node:timers/promises';
import { wordsInExamples, type Log, type Match, type SearchText, type TextIndex } from '#core';
import { positionOf, type Agent, type Capability } from './agent.js';
import type { Registry } from './registry.js';
import type { DirectorySettings } from './settings.js';

interface IndexedAgent {
  /** Its `SearchText`s as JSON. The library needs them again to remove them. */
  readonly texts: string;
  readonly registrant: string;
  /** When the store was last seen to have it. */
  seenAt: number;
}

/** An entry may show in the store this long after its `changedAt`: twice the time in which a commit applies or fails. */
const COMMIT_DELAY_MS = 4000;
const RESCAN_AFTER_MS = 5 * 60_000;
const MAX_BLOCKING_MS = 10;

const MAX_DESCRIPTION = 1000;
const MAX_DETAILS = 300;
/** Each replica holds the index in memory, so no registrant may fill it. */
const CHARACTERS_PER_ENTRY = 4096;
const MIN_ENTRIES = 1000;

/** What an action is found by. What its agent says of itself holds for all its actions, and so counts for little. */
export function textOf(
  agent: Pick<Agent, 'agentId' | 'name' | 'description' | 'tags'>,
  { action, description = '', tags = [], examples }: Capability,
): SearchText {
  const cut = (words: readonly (string | undefined)[]) => words.join(' ').slice(0, MAX_DETAILS);
  return {
    id: positionOf({ agentId: agent.agentId, action }),
    name: `${action} ${cut(tags)}`,
    description: description.slice(0, MAX_DESCRIPTION),
    details: cut(wordsInExamples(examples)),
    context: cut([agent.name, ...(agent.tags ?? []), agent.description]),
  };
}

/**
 * The words of one tenant's entries, in this process's memory. Each search first reads what any replica has
 * registered since the last one. Nothing says when a lease ends, so whoever uses a match must look it up in the store.
 */
export class SearchIndex {
  private readonly agents = new Map<string, IndexedAgent>();
  private readonly charactersOf = new Map<string, number>();
  private readonly maxCharacters: number;
  private readonly warnedOf = new Set<string>();
  private firstScan?: Promise<void>;
  private scannedAt = 0;
  private caughtUpAt = 0;
  private pausedAt = 0;

  constructor(
    private readonly words: TextIndex,
    private readonly registry: Registry,
    { entries }: Pick<DirectorySettings, 'entries'>,
    private readonly log: Log,
  ) {
    this.maxCharacters = Math.max(entries, MIN_ENTRIES) * CHARACTERS_PER_ENTRY;
  }

  /** The positions of actions, the best first. */
  async rank(query: string, accept?: (position: string) => boolean): Promise<Match[]> {
    await (this.firstScan ??= this.scan().catch((error: unknown) => {
      this.firstScan = undefined;
      throw error;
    }));
    if (this.registry.now() - this.scannedAt > RESCAN_AFTER_MS)
      this.scan().catch((err: unknown) => this.log.warn({ err }, 'The directory could not be read again.'));
    await this.catchUp();
    return this.words.rank(query, accept);
  }

  /** @param agent As the store has it. Absent if it is gone. */
  async update(agentId: string, agent?: Agent): Promise<void> {
    if (agent) this.add(agent);
    else this.remove(agentId);
    // Other requests must not wait while many entries are indexed.
    if (performance.now() - this.pausedAt < MAX_BLOCKING_MS) return;
    await setImmediate();
    this.pausedAt = performance.now();
  }

  private add(agent: Agent): void {
    const { agentId, capabilities } = agent;
    const texts = JSON.stringify(capabilities.map((capability) => textOf(agent, capability)));
    const registrant = agent.registrant.id;
    const entry = { texts, registrant, seenAt: this.registry.now() };
    const known = this.agents.get(agentId);
    if (known?.texts === texts && known.registrant === registrant) {
      known.seenAt = entry.seenAt;
      return;
    }
    this.remove(agentId);
    if ((this.charactersOf.get(registrant) ?? 0) + texts.length <= this.maxCharacters) {
      this.agents.set(agentId, entry);
      this.count(registrant, texts.length);
      // Parsed anew, as a part of a long description would keep the whole of it in memory.
      this.words.addAll(JSON.parse(texts) as SearchText[]);
    } else if (!this.warnedOf.has(registrant)) {
      this.warnedOf.add(registrant);
      const message =
        'A registrant has too much text, so "q" does not find all its agents. Raise directory.entries.';
      this.log.warn({ registrant, agentId }, message);
    }
  }

  private remove(agentId: string): void {
    const known = this.agents.get(agentId);
    if (!known) return;
    this.agents.delete(agentId);
    this.count(known.registrant, -known.texts.length);
    this.words.removeAll(JSON.parse(known.texts) as SearchText[]);
  }

  /** Frees the entries that are gone, and finds those that an older release or a restored store has put there. */
  private async scan(): Promise<void> {
    const startedAt = (this.scannedAt = this.registry.now());
    this.caughtUpAt ||= startedAt;
    for await (const agent of this.registry.scan()) await this.update(agent.agentId, agent);
    for (const [agentId, { seenAt }] of this.agents) if (seenAt < startedAt) await this.update(agentId);
  }

  private async catchUp(): Promise<void> {
    const startedAt = this.registry.now();
    for await (const agent of this.registry.scan(this.caughtUpAt - COMMIT_DELAY_MS))
      await this.update(agent.agentId, agent);
    this.caughtUpAt = startedAt;
  }

  private count(registrant: string, characters: number): void {
    const total = (this.charactersOf.get(registrant) ?? 0) + characters;
    if (total > 0) this.charactersOf.set(registrant, total);
    else this.charactersOf.delete(registrant);
  }
}
