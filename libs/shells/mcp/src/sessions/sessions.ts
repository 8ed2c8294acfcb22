import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Caller, Site } from 'tercet/shell';
import type { Ability } from '../envelope.js';

/** What a 2025 client said in `initialize`. */
export interface Session {
  readonly id: string;
  readonly caller: string;
  readonly version: string;
  readonly abilities: readonly Ability[];
}

export function newSession(caller: Caller, version: string, abilities: readonly Ability[]): Session {
  return { id: randomUUID(), caller: caller.id, version, abilities };
}

const PURPOSE = 'session';

/** A session travels in its own sealed id, so no replica holds one and any replica can serve it. */
export class SessionIds {
  /** Spares a busy client the cipher, which would cost a fifth of its call. */
  private readonly opened = new LRUCache<string, Session>({ max: 1000 });

  constructor(private readonly secrets: Site['secrets']) {}

  seal({ id, caller, version, abilities }: Session): string {
    return this.secrets.seal(PURPOSE, [id, caller, version, [...abilities]]);
  }

  /** Nothing for an id that was altered, or that is another caller's. */
  open(sealed: string, caller: Caller): Session | undefined {
    const session = this.opened.get(sealed) ?? this.unseal(sealed);
    return session?.caller === caller.id ? session : undefined;
  }

  private unseal(sealed: string): Session | undefined {
    const fields = this.secrets.open(PURPOSE, sealed) as [string, string, string, Ability[]] | undefined;
    if (!fields) return undefined;
    const [id, caller, version, abilities] = fields;
    const session = { id, caller, version, abilities };
    this.opened.set(sealed, session);
    return session;
  }
}
