import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { backoff, messageOf, type Catalog, type JsonObject, type Log } from '#core';
import { RemoteError, AnpClient, PATHS, signedFetch, type Fetch, type Signer } from '#clients';
import type { DirectorySettings } from './settings.js';

export interface AnnouncerDependencies {
  readonly name: string;
  readonly description?: string;
  readonly publicUrl: string;
  readonly catalog: Catalog;
  readonly identity: Signer;
  readonly fetch: Fetch;
  readonly log: Log;
}

const FIRST_RETRY_MS = 500;

/**
 * Keeps this gateway's advertised tools registered with other directories. Every replica does so under the same DID,
 * so one that stops does not remove the entry: the others renew it, or its lease runs out.
 */
export class Announcer {
  private readonly stopping = new AbortController();
  private readonly running: Promise<unknown>;

  constructor(
    private readonly settings: DirectorySettings,
    private readonly dependencies: AnnouncerDependencies,
  ) {
    this.running = Promise.all(settings.announce.map((directory) => this.keepAlive(directory)));
  }

  async close(): Promise<void> {
    this.stopping.abort();
    await this.running;
  }

  private async keepAlive(directory: string): Promise<void> {
    const { fetch, identity, log } = this.dependencies;
    const { signal } = this.stopping;
    const client = new AnpClient(directory + PATHS.anp.endpoint, { fetch: signedFetch(fetch, identity) });
    const interval = (this.settings.announceTtl * 1000) / 3;
    const isStopping = () => signal.aborted;
    let listed: JsonObject | undefined;
    let problem: string | undefined;
    for (let failures = 0; !isStopping();) {
      try {
        const declaration = this.declaration();
        // Each replica registers once before it only renews, since it may be the first with new tools.
        if (!isDeepStrictEqual(declaration, listed) || !(await this.renew(client))) {
          await client.call('register', declaration, { signal });
          log.info({ directory }, 'Announced.');
        }
        [listed, problem, failures] = [declaration, undefined, 0];
      } catch (error) {
        const why = messageOf(error);
        if (why !== problem && !isStopping())
          log.warn({ directory }, `The gateway could not announce itself. ${why}`);
        problem = why;
        failures++;
      }
      const pause = failures > 0 ? backoff(failures, { first: FIRST_RETRY_MS, longest: interval }) : interval;
      await sleep(pause, undefined, { signal }).catch(() => undefined);
    }
  }

  /** False if the directory no longer has the entry. */
  private async renew(client: AnpClient): Promise<boolean> {
    try {
      await client.call('heartbeat', { agentId: this.agentId }, { signal: this.stopping.signal });
      return true;
    } catch (error) {
      if (error instanceof RemoteError && error.failure?.code === 'not_found') return false;
      throw error;
    }
  }

  private get agentId(): string {
    return this.settings.announceAs ?? this.dependencies.identity.did;
  }

  private declaration(): JsonObject {
    const { name, description, publicUrl, catalog } = this.dependencies;
    const { exposable } = catalog;
    const tools = catalog.whitelist.advertised('anp').tools.filter((tool) => exposable.has(tool.name));
    if (tools.length === 0) throw new Error('No rule in expose has "advertise: true" for a tool on anp.');
    return {
      agentId: this.agentId,
      name,
      description,
      endpoint: publicUrl + PATHS.anp.endpoint,
      ttl: this.settings.announceTtl,
      capabilities: tools.map((tool) => ({
        action: tool.name,
        description: tool.description,
        examples: tool.examples && [...tool.examples],
        input: tool.inputSchema,
        // Without a keyword to go by, a schema such as `{}` would be read as the shorthand.
        output: tool.outputSchema && {
          $schema: 'https://json-schema.org/draft/2020-12/schema',
          ...tool.outputSchema,
        },
      })),
    };
  }
}
