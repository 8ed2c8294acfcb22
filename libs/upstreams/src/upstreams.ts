import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { TercetError, type AskToConnect, type Caller, type CallerIdentity, type Catalog } from '#core';
import type { UpstreamSpec } from './adapter.js';
import { specsOf } from './kinds/index.js';
import type { UpstreamHealth } from './monitor.js';
import { couldBeUnder } from './names.js';
import type { UpstreamSettings } from './settings.js';
import { Upstream, type UpstreamDependencies } from './upstream.js';

/** A change to the upstreams that has not been made yet. */
export interface UpstreamsChange {
  /** The catalog as far as it is known what it will be, to check the whitelist against. */
  readonly catalog: Catalog;
  /** Starts connecting, and does not wait for that. */
  apply(): void;
}

/** All of a process's upstreams. They connect independently: none waits for another. */
export class Upstreams {
  all: readonly Upstream[] = [];
  /** Those that a reload replaced or removed, which may still have calls to finish. */
  private earlier: readonly Upstream[] = [];

  constructor(private readonly dependencies: UpstreamDependencies) {
    const { catalog } = dependencies;
    catalog.mayComeLater = (pattern) => this.all.some((each) => each.mayExplain(pattern));
    catalog.tokenFor = (name, caller, ask) => this.token(name, caller, ask);
    catalog.isAwaited = (name) => this.all.some((each) => !each.lastListing && each.mayExplain(name));
  }

  /**
   * Works out how to get from the upstreams that there are to these.
   * @throws SetupError if a file of servers cannot be read.
   */
  async prepare(settings: Readonly<Record<string, UpstreamSettings>>): Promise<UpstreamsChange> {
    const { folder } = this.dependencies;
    const found = Object.entries(settings).map(([name, own]) => specsOf({ name, settings: own, folder }));
    const specs = (await Promise.all(found)).flat();

    const names = new Set(specs.map(({ name }) => name));
    const catalog = this.dependencies.catalog.without(
      ({ info: { mounted } }) => mounted !== undefined && !names.has(mounted.upstream),
    );
    catalog.mayComeLater = (pattern) =>
      specs.some((spec) => this.connectedAs(spec)?.mayExplain(pattern) ?? couldBeUnder(spec.name, pattern));
    return { catalog, apply: () => this.apply(specs) };
  }

  get health(): UpstreamHealth[] {
    return this.all.map(({ health }) => health);
  }

  /** Waits until each has been tried once, or until the timeout. A document on disk is always waited for. */
  async waitForFirstListing(
    timeoutMs: number,
    filter: (spec: UpstreamSpec) => boolean = () => true,
  ): Promise<void> {
    const timeUp = sleep(timeoutMs, undefined, { ref: false });
    await Promise.all(
      this.all
        .filter(({ spec }) => filter(spec))
        .map(({ tried, spec }) => (spec.modifiedAt !== undefined ? tried : Promise.race([tried, timeUp]))),
    );
  }

  /** Applies `review` again, as when the lock file has changed. */
  reviewAgain(): void {
    for (const upstream of this.all) upstream.mount();
  }

  accountsAt(name: string): Upstream['accounts'] {
    return this.named(name)?.accounts;
  }

  private async token(name: string, caller: Caller, ask?: AskToConnect): Promise<string> {
    const upstream = this.named(name);
    if (!upstream) throw new TercetError('tool_unavailable', `There is no upstream "${name}".`);
    return upstream.token(caller, ask);
  }

  /** Ends a caller's sessions at the upstreams, and revokes their grants. */
  async forget(caller: CallerIdentity): Promise<void> {
    await Promise.all(this.all.map((upstream) => upstream.forget(caller)));
  }

  async close(): Promise<void> {
    await Promise.all([...this.all, ...this.earlier].map((upstream) => upstream.close()));
  }

  private apply(specs: readonly UpstreamSpec[]): void {
    const before = this.all;
    for (const upstream of before)
      if (!specs.some(({ name }) => name === upstream.spec.name)) upstream.remove();
    this.all = specs.map((spec) => {
      const kept = this.connectedAs(spec);
      if (kept && !isDeepStrictEqual(kept.spec.settings, spec.settings)) kept.configureTools(spec);
      return kept ?? new Upstream(spec, this.dependencies, this.named(spec.name));
    });
    this.earlier = [...this.earlier, ...before].filter((each) => !each.isClosed && !this.all.includes(each));
  }

  /** The upstream that reaches its server just as this one would. */
  private connectedAs(spec: UpstreamSpec): Upstream | undefined {
    const current = this.named(spec.name);
    return current && isDeepStrictEqual(connectionOf(current.spec), connectionOf(spec)) ? current : undefined;
  }

  private named(name: string): Upstream | undefined {
    return this.all.find(({ spec }) => spec.name === name);
  }
}

function connectionOf({ settings, modifiedAt }: UpstreamSpec): object {
  const { effect, slow, timeout, tools, ...rest } = settings;
  return { ...rest, modifiedAt };
}
