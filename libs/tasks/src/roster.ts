import type { Services } from './services.js';

/** What a process says of itself. */
export interface Member {
  readonly host: string;
  readonly pid: number;
  readonly parts: readonly string[];
  readonly startedAt: number;
  /** The tools that it runs from the queue. */
  readonly tools: readonly string[];
}

const FRESH_FOR = 1000;

export async function liveMembers({ store }: Services): Promise<(Member & { id: string })[]> {
  const described = (await store.presence.list()).map(async (id) => {
    const member = (await store.presence.describe(id)) as Member | undefined;
    return member ? [{ ...member, id }] : [];
  });
  return (await Promise.all(described)).flat();
}

/** Knows which tools the live workers have between them. */
export class Roster {
  private known?: { readonly at: number; readonly tools: Promise<Set<string>> };
  private readonly missing = new Map<string, { since: number; lastAsked: number }>();

  constructor(private readonly services: Services) {}

  /** Whether a live worker has the tool, or none has had it for less than `tasks.workerWait`. */
  async worthWaitingFor(tool: string): Promise<boolean> {
    const now = performance.now();
    if (!this.known || now - this.known.at > FRESH_FOR) {
      const tools = liveMembers(this.services).then(
        (members) => new Set(members.flatMap(({ tools }) => tools)),
      );
      this.known = { at: now, tools };
    }
    if ((await this.known.tools).has(tool)) {
      this.missing.delete(tool);
      return true;
    }
    const { workerWait } = this.services.settings;
    const earlier = this.missing.get(tool);
    // A tool that nobody has asked for in a while may have come and gone since, so its wait starts afresh.
    const since = earlier && now - earlier.lastAsked < Math.max(workerWait, 10_000) ? earlier.since : now;
    this.missing.set(tool, { since, lastAsked: now });
    return now - since < workerWait;
  }
}
