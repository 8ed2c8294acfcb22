import { hostname } from 'node:os';
import { isStoreUrl } from '#store';
import { repeat } from '#tasks';
import type { CallTotals } from '#telemetry';
import type { Core } from '../core.js';
import { SAMPLE_INTERVAL, tally, Traffic } from './traffic.js';

const BUSIEST = 8;

/** What the store cannot tell just now is left out, so that the rest is still shown while it is down. */
const ifKnown = <T>(asked: Promise<T>) => asked.catch(() => undefined);

export class Overview {
  private readonly traffic = new Traffic();
  readonly close: () => Promise<void>;

  constructor(private readonly core: Core) {
    this.close = repeat(SAMPLE_INTERVAL, async () => {
      const census = await ifKnown(core.engine.census());
      this.traffic.sample(Date.now(), tally(core.metrics.totals()), census?.states.queued);
    });
  }

  async read() {
    const { engine, metrics, catalog, configuration, upstreams } = this.core;
    const [census, members] = await Promise.all([ifKnown(engine.census()), ifKnown(engine.members())]);
    const totals = metrics.totals();
    const byTool = [...groupedByTool(totals)].map(([name, own]) => ({ name, ...tally(own) }));
    return {
      process: { host: hostname(), pid: process.pid },
      points: this.traffic.points,
      total: tally(totals),
      shells: configuration.shellNames,
      busiest: byTool.sort((a, b) => b.calls - a.calls).slice(0, BUSIEST),
      tools: [...catalog.entries.values()].filter(({ info }) => !info.builtin).length,
      rules: catalog.whitelist.rules.length,
      store: isStoreUrl(configuration.settings.store) ? 'Redis' : 'SQLite',
      upstreams: upstreams.health.map(({ tools, withheld, skipped, ...health }) => ({
        ...health,
        ...{ tools: tools.length, withheld: withheld.length, skipped: skipped.length },
      })),
      census,
      members: members?.map(({ tools: _tools, ...member }) => member),
    };
  }
}

function groupedByTool(totals: readonly CallTotals[]): Map<string, CallTotals[]> {
  const groups = new Map<string, CallTotals[]>();
  for (const series of totals) groups.set(series.tool, [...(groups.get(series.tool) ?? []), series]);
  return groups;
}
