import { LRUCache } from 'lru-cache';
import { TercetError } from '#core';
import { OutboundError, type Outbound } from '#outbound';
import type { Did } from './did.js';
import { authenticationKeys, type Keys } from './document.js';
import { DidRefusal } from './refusal.js';

/** How long a key that its owner has withdrawn can go on working. */
const KEPT_MS = 300_000;
/** No document is fetched more often than this, whether the last try failed or its keys did not fit. */
const PAUSE_MS = 1000;
/** Anyone can name a DID, so strangers must not be able to open connections without end. */
const MOST_FETCHES = 256;
const CAPS = { timeout: 5000, maxBytes: 256 * 1024 };

interface Resolution {
  readonly keys: Promise<Keys>;
  settledAt?: number;
}

/** Fetches DID documents through the guarded client, and keeps their keys. */
export class Resolver {
  private readonly known = new LRUCache<string, Resolution>({ max: 10_000, ttl: KEPT_MS });
  private readonly latest = new LRUCache<string, Resolution>({ max: 10_000 });
  private fetches = 0;

  constructor(private readonly outbound: Pick<Outbound, 'request'>) {}

  /** The keys that were last read, if they are recent enough to use without asking. */
  cached(did: Did): Promise<Keys> | undefined {
    return this.known.get(did.id)?.keys;
  }

  /** @throws DidRefusal */
  resolve(did: Did, url: string): Promise<Keys> {
    const last = this.latest.get(did.id);
    if (last && (last.settledAt === undefined || Date.now() - last.settledAt < PAUSE_MS)) return last.keys;
    if (this.fetches >= MOST_FETCHES) {
      throw new TercetError('unavailable', 'Too many DIDs are being resolved. Try again.', {
        retryAfterMs: 1000,
      });
    }
    this.fetches++;
    const resolution: Resolution = {
      keys: this.fetch(url)
        .then((document) => {
          // A host that is down leaves the known keys in place. One that answers has the last word.
          this.known.delete(did.id);
          const keys = authenticationKeys(did, document);
          this.known.set(did.id, resolution);
          return keys;
        })
        .finally(() => {
          this.fetches--;
          resolution.settledAt = Date.now();
        }),
    };
    this.latest.set(did.id, resolution);
    return resolution.keys;
  }

  private async fetch(url: string): Promise<unknown> {
    const unread = (why: string, cause?: unknown) =>
      new DidRefusal('invalid_did', `The DID's document could not be read from ${url}. ${why}`, cause);
    const { status, body } = await this.outbound
      .request(url, { ...CAPS, headers: { accept: 'application/json' } })
      .catch((error: unknown) => {
        throw error instanceof OutboundError ? unread(error.message, error) : error;
      });
    if (status !== 200) throw unread(`The server answered with status ${status}.`);
    try {
      return JSON.parse(body.toString());
    } catch {
      throw unread('It is not JSON.');
    }
  }
}
