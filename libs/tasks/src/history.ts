import type { Json } from '#core';
import type { LogEntry, StepEntry } from './record.js';

export type Reply = { readonly answer: Json } | 'declined';

const stepKey = (name: string) => `step ${name}`;
const replyKey = (key: string, scope = '') => `reply ${scope} ${key}`;

/** What earlier runs of a task recorded, which a replay is given in place of doing it again. */
export class History {
  private readonly steps = new Map<string, StepEntry>();
  private readonly replies = new Map<string, Reply>();
  /** The last thing recorded, until this run has reached it. */
  private frontier?: string;

  constructor(entries: readonly LogEntry[]) {
    for (const entry of entries) {
      if (entry.type === 'step') this.steps.set((this.frontier = stepKey(entry.name)), entry);
      if (entry.type !== 'answer') continue;
      for (const key of entry.declined)
        this.replies.set((this.frontier = replyKey(key, entry.scope)), 'declined');
      for (const [key, answer] of Object.entries(entry.answers)) {
        this.replies.set((this.frontier = replyKey(key, entry.scope)), { answer });
      }
    }
  }

  /** Whether the handler is going over ground that an earlier run covered, and whose output the caller has. */
  get replaying(): boolean {
    return this.frontier !== undefined;
  }

  step(name: string): StepEntry | undefined {
    return this.recall(this.steps, stepKey(name));
  }

  reply(key: string, scope?: string): Reply | undefined {
    return this.recall(this.replies, replyKey(key, scope));
  }

  private recall<T>(recorded: Map<string, T>, key: string): T | undefined {
    const found = recorded.get(key);
    if (found === undefined || key === this.frontier) this.frontier = undefined;
    return found;
  }
}
