import { Inject, Injectable, Module } from '@nestjs/common';
import { Identity } from '#access';
import { Configuration } from '#config';
import { bareCaller, Catalog, namesMatching, quote, Secrets } from '#core';
import type { CallerIdentity, Log, Question, Store } from '#core';
import { LockReview } from '#lock';
import { Outbound } from '#outbound';
import { Engine } from '#tasks';
import { couldBeUnder, loadUpstreams } from '#upstreams';
import type { UpstreamDependencies, UpstreamHealth, Upstreams, UpstreamsChange } from '#upstreams';
import { CatalogModule } from './catalog.module.js';
import { LOG } from './context.module.js';
import { EngineModule } from './engine.module.js';
import { OutboundModule } from './outbound.module.js';
import { PUBLIC_URL, ServersModule } from './servers.module.js';
import { STORE, StoreModule } from './store.module.js';
import { Teardown } from './teardown.js';
import { Telemetry, TelemetryModule } from './telemetry.module.js';

/** The `UpstreamsService`, once its upstreams have had a moment to answer. */
export const UPSTREAMS = Symbol('Upstreams');

/** Long enough for a local server to start, so that a first listing has its tools. A slower one is mounted later. */
const START_TIMEOUT_MS = 3000;
/** One upstream that hangs must not keep every replica from serving the others. */
const READY_TIMEOUT_MS = 30_000;

/** Mounts the tools of the configuration's upstreams, as far as the lock file accepts them. */
@Injectable()
export class UpstreamsService {
  /** Whether an upstream is still making its first attempt. A load balancer should prefer replicas that have its tools. */
  isStarting = false;
  /** Absent until the configuration has an upstream. */
  private upstreams?: Upstreams;

  constructor(
    private readonly configuration: Configuration,
    private readonly catalog: Catalog,
    private readonly outbound: Outbound,
    @Inject(Identity) private readonly identity: Identity | undefined,
    @Inject(STORE) private readonly store: Store,
    private readonly secrets: Secrets,
    @Inject(LOG) private readonly log: Log,
    private readonly telemetry: Telemetry,
    private readonly teardown: Teardown,
    private readonly engine: Engine,
    @Inject(PUBLIC_URL) private readonly publicUrl: string,
  ) {}

  get all(): Upstreams['all'] {
    return this.upstreams?.all ?? [];
  }

  get health(): UpstreamHealth[] {
    return this.upstreams?.health ?? [];
  }

  async start(): Promise<this> {
    (await this.prepare(this.configuration))?.apply();
    if (!this.upstreams) return this;
    this.isStarting = true;
    void this.waitForListings(READY_TIMEOUT_MS).then(() => (this.isStarting = false));
    await this.waitForListings(START_TIMEOUT_MS);
    return this;
  }

  async prepare(next: Configuration): Promise<UpstreamsChange | undefined> {
    if (Object.keys(next.settings.upstreams).length > 0) this.upstreams ??= await this.open();
    const change = await this.upstreams?.prepare(next.settings.upstreams);
    if (!change) return undefined;
    const apply = () => {
      change.apply();
      void this.waitForListings(START_TIMEOUT_MS).then(() => this.warnOfMissingTools());
    };
    return { ...change, apply };
  }

  accountsAt(name: string): ReturnType<Upstreams['accountsAt']> {
    return this.upstreams?.accountsAt(name);
  }

  async forget(caller: CallerIdentity): Promise<void> {
    await this.upstreams?.forget(caller);
  }

  private async open(): Promise<Upstreams> {
    const { configuration, catalog, outbound, identity, store, secrets, log, teardown } = this;
    const lock = new LockReview(configuration.source.folder);
    const resumeTasks = (owner: CallerIdentity, isWaiting: (question: Question) => boolean) => {
      const caller = bareCaller(owner);
      return this.engine.tasksOf({ caller, shell: 'connect', requestId: '' }).resume(isWaiting);
    };
    const upstreams = await createUpstreams(configuration, {
      catalog,
      outbound,
      identity,
      bus: store,
      deployment: { store, secrets, publicUrl: this.publicUrl, resumeTasks },
      log,
      tracer: this.telemetry.tracer,
      review: lock.review,
    });
    teardown.use(upstreams);
    teardown.add(lock.watch(() => upstreams.reviewAgain(), log));
    return upstreams;
  }

  /** Some check our signature against our DID document or our keys, which are served only once the start is over. */
  private async waitForListings(timeoutMs: number): Promise<void> {
    await this.upstreams?.waitForFirstListing(
      timeoutMs,
      ({ kind, settings: { identity } }) => kind === 'openapi' || (kind !== 'anp' && !identity),
    );
  }

  private warnOfMissingTools(): void {
    const { entries, whitelist } = this.catalog;
    const used = [...entries.values()].flatMap(({ uses }) => uses);
    for (const pattern of new Set([...whitelist.rules.flatMap(({ tools }) => tools), ...used])) {
      if (namesMatching(pattern, entries).length > 0) continue;
      const upstream = this.health.find(({ name }) => couldBeUnder(name, pattern))?.name;
      if (upstream) this.log.warn({ upstream }, `No tool matches ${quote(pattern)} yet.`);
    }
  }
}

@Module({
  imports: [CatalogModule, EngineModule, OutboundModule, ServersModule, StoreModule, TelemetryModule],
  providers: [
    UpstreamsService,
    {
      provide: UPSTREAMS,
      inject: [UpstreamsService],
      useFactory: (service: UpstreamsService) => service.start(),
    },
  ],
  exports: [UPSTREAMS],
})
export class UpstreamsModule {}

export async function createUpstreams(
  { settings, source }: Configuration,
  dependencies: Omit<UpstreamDependencies, 'folder' | 'maxBytes'>,
): Promise<Upstreams> {
  const { Upstreams } = await loadUpstreams();
  return new Upstreams({ ...dependencies, folder: source.folder, maxBytes: settings.limits.result });
}
