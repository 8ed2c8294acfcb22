import { Inject, Injectable, Module, type CanActivate, type OnApplicationBootstrap } from '@nestjs/common';
import {
  auditRoutes,
  consoleRoutes,
  eraseRoutes,
  metricsRoutes,
  operatorRoutes,
  type ConsoleDependencies,
  type MetricsDependencies,
} from '#admin';
import { Configuration, Policy } from '#config';
import { Catalog, Secrets, type Log, type Store } from '#core';
import { OpenStreams } from '#http';
import { Outbound } from '#outbound';
import { Engine } from '#tasks';
import { AuditTrail, TrafficRecorder, type Audit, type Metrics } from '#telemetry';
import { AuditTrailModule } from './audit-trail.module.js';
import { CatalogModule } from './catalog.module.js';
import { LOG } from './context.module.js';
import { EngineModule } from './engine.module.js';
import { ADMIN_GUARDS, GuardsModule } from './guards.module.js';
import { ListenerFactory, ListenerModule } from './listener.module.js';
import { OutboundModule } from './outbound.module.js';
import { Parts } from './parts.module.js';
import { PUBLIC_URL, Servers, ServersModule } from './servers.module.js';
import { STORE, StoreModule } from './store.module.js';

import { Telemetry, TelemetryModule } from './telemetry.module.js';
import { TrafficModule } from './traffic.module.js';
import { UPSTREAMS, UpstreamsModule, type UpstreamsService } from './upstreams.module.js';

/** The metrics and the console report on the whole process, so they read most of it. */
@Injectable()
class AdminDependencies implements ConsoleDependencies, MetricsDependencies {
  readonly metrics: Metrics;
  readonly audit: Audit;

  constructor(
    readonly configuration: Configuration,
    readonly policy: Policy,
    readonly catalog: Catalog,
    readonly engine: Engine,
    readonly streams: OpenStreams,
    readonly secrets: Secrets,
    readonly outbound: Outbound,
    readonly trail: AuditTrail,
    readonly traffic: TrafficRecorder,
    @Inject(UPSTREAMS) readonly upstreams: UpstreamsService,
    @Inject(PUBLIC_URL) readonly publicUrl: string,
    @Inject(STORE) readonly store: Store,
    @Inject(LOG) readonly log: Log,
    readonly observer: Telemetry,
  ) {
    this.metrics = observer.metrics;
    this.audit = observer.audit;
  }
}

/** Serves the metrics, the operator API and the console, at `admin.listen`. */
@Module({
  imports: [
    AuditTrailModule,
    CatalogModule,
    EngineModule,
    GuardsModule,
    ListenerModule,
    OutboundModule,
    ServersModule,
    StoreModule,
    TelemetryModule,
    TrafficModule,
    UpstreamsModule,
  ],
  providers: [AdminDependencies],
})
export class AdminListenerModule implements OnApplicationBootstrap {
  constructor(
    private readonly parts: Parts,
    private readonly servers: Servers,
    private readonly listeners: ListenerFactory,
    private readonly dependencies: AdminDependencies,
    @Inject(ADMIN_GUARDS) private readonly guards: CanActivate[],
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    const { parts, servers, dependencies, guards } = this;
    if (!servers.admin) return;
    const urlOf = (shell: string) => (parts.names.includes(shell) ? servers.public?.url : undefined);
    const groups = [
      metricsRoutes(dependencies),
      operatorRoutes(dependencies.engine, dependencies.policy),
      auditRoutes(dependencies.audit, dependencies.trail, dependencies.policy),
      eraseRoutes(dependencies),
      consoleRoutes(dependencies, urlOf),
    ];
    const { publicUrl } = dependencies.configuration.settings.admin;
    const prefix = publicUrl && new URL(publicUrl).pathname.replace(/\/$/, '');
    await this.listeners.open(servers.admin, { groups, guards, prefix });
  }
}
