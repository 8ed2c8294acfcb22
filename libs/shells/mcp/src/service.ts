import type { Site } from 'tercet/shell';
import { TASKS_EXTENSION } from './protocol.js';
import type { Changes } from './sessions/changes.js';
import type { PreferenceRecords } from './sessions/preferences.js';
import type { Relay } from './sessions/relay.js';
import type { McpSettings } from './settings.js';

/** What the methods of one open shell share. */
export interface Service {
  readonly site: Site;
  readonly settings: McpSettings;
  readonly relay: Relay;
  readonly changes: Changes;
  readonly preferences: PreferenceRecords;
}

const LEGACY_CAPABILITIES = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
  logging: {},
};

const MODERN_CAPABILITIES = { ...LEGACY_CAPABILITIES, extensions: { [TASKS_EXTENSION]: {} } };

/** What the server says of itself. It is the same for every caller, and so tells none what another may use. */
export function identityOf({ site, settings }: Service, modern: boolean) {
  return {
    serverInfo: { name: site.name, version: site.version },
    capabilities: modern ? MODERN_CAPABILITIES : LEGACY_CAPABILITIES,
    instructions: settings.instructions,
  };
}

/** Private, since what a listing holds depends on who asks. */
export function cacheHint(ttlMs: number) {
  return { ttlMs, cacheScope: 'private' } as const;
}
