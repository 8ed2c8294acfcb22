import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Adapter, AdapterContext, UpstreamSpec } from '../adapter.js';
import { KIND_KEYS, type KindKey, type UpstreamSettings } from '../settings.js';

/*
 * To add a kind of upstream:
 * 1. Write a file here that exports `open`, which returns an `Adapter`. anp.ts is a short example.
 * 2. In ../settings.ts, add its key to `KINDS` and to `fields`.
 * 3. Add it to `RESOLVERS` below, and describe it in docs/reference/upstreams.md.
 */

/** One entry under `upstreams` in the configuration. */
export interface UpstreamEntry {
  readonly name: string;
  readonly settings: UpstreamSettings;
  readonly folder: string;
}

/** @param location The value of the kind's key: a URL, a file or a command. */
type Resolver = (location: string, entry: UpstreamEntry) => Promise<UpstreamSpec[]>;

interface AdapterModule {
  open(context: AdapterContext, location: string): Adapter | Promise<Adapter>;
}

/** Each kind is imported only by a process that has an upstream of that kind. */
const RESOLVERS: Record<KindKey, Resolver> = {
  command: adapter('mcp', () => import('./mcp/adapter.js')),
  mcp: adapter('mcp', () => import('./mcp/adapter.js')),
  a2a: adapter('a2a', () => import('./a2a.js')),
  anp: adapter('anp', () => import('./anp.js')),
  openapi: adapter('openapi', () => import('./openapi/adapter.js')),
  mcpServers: async (file, { name, settings, folder }) =>
    (await import('./mcp/servers-file.js')).specsInFile(file, name, settings, folder),
};

/** The upstreams that an entry stands for. That is one, except for a file of servers. */
export function specsOf(entry: UpstreamEntry): Promise<UpstreamSpec[]> {
  for (const key of KIND_KEYS) {
    const location = entry.settings[key];
    if (location !== undefined) return RESOLVERS[key](location, entry);
  }
  throw new Error(`The upstream "${entry.name}" has no kind.`);
}

function adapter(kind: string, load: () => Promise<AdapterModule>): Resolver {
  return async (location, { name, settings, folder }) => {
    const loaded = await load();
    const file = settings.openapi && (await stat(resolve(folder, location)).catch(() => undefined));
    return [
      {
        name,
        kind,
        settings,
        modifiedAt: file ? file.mtimeMs : undefined,
        open: (context) => loaded.open(context, location),
      },
    ];
  };
}
