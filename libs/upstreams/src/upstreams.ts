import { setTimeout as sleep } from 'node:timers/promises';
import type { UpstreamHealth } from './health.js';
import type { UpstreamSettings } from './settings.js';
import { Upstream, type Plan, type UpstreamParts } from './upstream.js';

/** All of a process's upstreams. Each goes its own way: none waits for another. */
export class Upstreams {
  /**
   * Starts connecting, and does not wait for that.
   * @throws SetupError if a file of servers cannot be read.
   */
  static async open(
    settings: Readonly<Record<string, UpstreamSettings>>,
    parts: UpstreamParts,
  ): Promise<Upstreams> {
    const plans = await Promise.all(
      Object.entries(settings).map(([name, own]) => plansFor(name, own, parts.folder)),
    );
    return new Upstreams(plans.flat().map((plan) => new Upstream(plan, parts)));
  }

  private constructor(private readonly all: readonly Upstream[]) {}

  get health(): UpstreamHealth[] {
    return this.all.map(({ health }) => health);
  }

  /** Waits until each has been tried once, or for `patience` ms. A document on disk is always waited for. */
  async tried(patience: number, matters: (plan: Plan) => boolean = () => true): Promise<void> {
    const timeUp = sleep(patience, undefined, { ref: false });
    const isOnDisk = ({ openapi }: UpstreamSettings) => openapi !== undefined && !/^https?:/i.test(openapi);
    await Promise.all(
      this.all
        .filter(({ plan }) => matters(plan))
        .map(({ tried, plan }) => (isOnDisk(plan.settings) ? tried : Promise.race([tried, timeUp]))),
    );
  }

  /** The upstream that may be why a name or pattern matches nothing. */
  excuseFor(pattern: string): string | undefined {
    return this.all.find((upstream) => upstream.excuses(pattern))?.plan.name;
  }

  /** For when what `review` would say has changed. */
  reviewAgain(): void {
    for (const upstream of this.all) upstream.mount();
  }

  async close(): Promise<void> {
    await Promise.all(this.all.map((upstream) => upstream.close()));
  }
}

async function plansFor(name: string, settings: UpstreamSettings, folder: string): Promise<Plan[]> {
  const { a2a, anp, openapi, mcpServers } = settings;
  const plan = (kind: Plan['kind'], open: Plan['open']) => [{ name, kind, settings, open }];
  if (a2a) return plan('a2a', (await import('./a2a.js')).openA2a(a2a));
  if (anp) return plan('anp', (await import('./anp.js')).openAnp(anp));
  if (openapi) return plan('openapi', (await import('./openapi/source.js')).openApi(openapi, folder));
  if (mcpServers) return (await import('./mcp/servers-file.js')).plansIn(mcpServers, name, settings, folder);
  return plan('mcp', (await import('./mcp/source.js')).openMcp);
}
