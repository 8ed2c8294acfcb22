import type { Configuration } from '#config';
import type { Catalog } from '#core';
import { storeName } from '#store';
import type { Engine } from '#tasks';
import type { TrafficRecorder } from '#telemetry';
import type { Upstreams } from '#upstreams';

export interface OverviewDependencies {
  readonly configuration: Configuration;
  readonly catalog: Catalog;
  readonly engine: Engine;
  readonly traffic: TrafficRecorder;
  readonly upstreams: Pick<Upstreams, 'health'>;
}

/** While the store is down, what comes from it is left out, so that the rest is still shown. */
const orUndefined = <T>(promise: Promise<T>) => promise.catch(() => undefined);

/** The data of the console's first page. */
export async function readOverview(dependencies: OverviewDependencies) {
  const { engine, traffic, catalog, configuration, upstreams } = dependencies;
  const [{ reporting, dueAt, ...figures }, taskStats, processes] = await Promise.all([
    traffic.summarize(),
    orUndefined(engine.stats()),
    orUndefined(engine.processes()),
  ]);
  const reportOf = (id: string) => reporting.find((report) => report.id === id);
  const others = processes?.filter(({ id }) => id !== engine.processId) ?? [];
  return {
    ...figures,
    shells: configuration.shellNames,
    tools: [...catalog.entries.values()].filter(({ info }) => !info.builtin).length,
    rules: catalog.whitelist.rules.length,
    store: storeName(configuration.settings.store),
    upstreams: upstreams.health.map(({ tools, withheld, skipped, ...health }) => ({
      ...health,
      ...{ tools: tools.length, withheld: withheld.length, skipped: skipped.length },
      /** How many of the other processes cannot reach it. */
      downElsewhere: others.filter(({ id }) => reportOf(id)?.upstreamsDown.includes(health.name)).length,
    })),
    taskStats,
    processes: processes
      ?.toSorted((a, b) => a.startedAt - b.startedAt)
      .map(({ id, host, pid, parts, startedAt }) => ({
        ...{ id, host, pid, parts, startedAt },
        calls: reportOf(id)?.calls,
        /** It is alive, but its latest calls are not in the figures: it is stuck, or of an older release. */
        isSilent: !reportOf(id) && startedAt < dueAt,
      })),
  };
}
