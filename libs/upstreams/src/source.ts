import type { Effect, JsonObject, JsonSchema, Kind, Store, ToolContext } from '#core';
import type { Dialogue, Signer, Turn } from '#remote';
import type { Credentials } from './credentials.js';
import type { UpstreamSettings } from './settings.js';

export interface CallTerms {
  /** Milliseconds for the answer to one request. */
  readonly timeout: number;
  /** Whether the input has the schema that the configuration gave. */
  readonly hasOwnInput: boolean;
}

/** One tool, resource or prompt, as its upstream has it. */
export interface Offer {
  readonly kind: Kind;
  /** The upstream's own name for it. */
  readonly name: string;
  readonly title?: string;
  readonly description?: string;
  readonly input?: JsonSchema;
  readonly output?: JsonSchema;
  /** Given only where it follows from the protocol, never from what the upstream claims. */
  readonly effect?: Effect;
  /** For a resource. */
  readonly uri?: string;
  readonly mediaType?: string;
  send(input: JsonObject, ctx: ToolContext, terms: CallTerms): Promise<Turn<unknown>>;
  /** Absent if every call ends with its first answer. */
  dialogue?(terms: CallTerms): Dialogue<unknown>;
}

export interface Omission {
  readonly tool: string;
  readonly reason: string;
}

export type Listing = readonly (Offer | Omission)[];

/** One protocol's way to an upstream. */
export interface Source {
  /** Connects if it has to, and reads all that is on offer. */
  list(): Promise<Listing>;
  /** Whether one good listing is the last. */
  readonly isFixed?: boolean;
  close?(): Promise<unknown>;
}

/** What a source is given. */
export interface Link {
  readonly settings: UpstreamSettings;
  readonly credentials: Credentials;
  /** What relative paths are relative to. */
  readonly folder: string;
  /** The largest answer. */
  readonly maxBytes: number;
  readonly bus: Pick<Store, 'commit' | 'subscribe'>;
  readonly identity?: Signer;
  /** Logs a line that a child process wrote. */
  readonly note: (line: string) => void;
  /** Asks for a new listing. */
  changed(): void;
  lost(cause: unknown): void;
}
