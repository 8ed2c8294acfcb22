import { setTimeout as sleep } from 'node:timers/promises';
import {
  Inject,
  Injectable,
  Module,
  type DynamicModule,
  type OnApplicationBootstrap,
  type Type,
} from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { StdioStreams } from 'tercet/shell';
import { Authenticator, Identity } from '#access';
import { Configuration, Policy } from '#config';
import { Catalog, LOCAL, SetupError, type Log, type Store } from '#core';
import { CallerGateway, nextRequestId, OpenStreams } from '#http';
import { Engine } from '#tasks';
import { AssistantModule } from './assistant.module.js';
import { AuditTrailModule } from './audit-trail.module.js';
import { withoutSetupLogs } from '../application/logger.js';
import { CatalogModule } from './catalog.module.js';
import { ContextModule, LOG, type Context } from './context.module.js';
import { DirectoryModule, DirectoryService } from './directory.module.js';
import { EngineModule } from './engine.module.js';
import { GuardsModule } from './guards.module.js';
import { OutboundModule } from './outbound.module.js';
import { Parts } from './parts.module.js';
import { PUBLIC_URL, Servers, ServersModule } from './servers.module.js';
import { Shells, ShellsModule } from './shells.module.js';
import { STORE, StoreModule } from './store.module.js';
import { Teardown } from './teardown.js';
import { TrafficModule } from './traffic.module.js';
import { UPSTREAMS, UpstreamsModule, type UpstreamsService } from './upstreams.module.js';

export interface RuntimeOptions extends Context {
  /** Says what the process is made of: its parts and its listeners. */
  readonly module: Type | DynamicModule;
}

export interface StopOptions {
  /** Hands back replayable tasks at once, instead of at their next step. */
  readonly handBackNow?: boolean;
}

/** The providers that code outside the modules may use: the commands, `tercet/testing` and `TercetService`. */
@Injectable()
export class Core {
  constructor(
    readonly configuration: Configuration,
    readonly policy: Policy,
    readonly catalog: Catalog,
    readonly engine: Engine,
    readonly authenticator: Authenticator,
    @Inject(Identity) readonly identity: Identity | undefined,
    @Inject(UPSTREAMS) readonly upstreams: UpstreamsService,
    @Inject(PUBLIC_URL) readonly publicUrl: string,
    @Inject(STORE) readonly store: Store,
    @Inject(LOG) readonly log: Log,
  ) {}
}

/** A running Tercet process. */
@Injectable()
export class Runtime implements OnApplicationBootstrap {
  private stopped?: Promise<void>;

  constructor(
    readonly core: Core,
    private readonly parts: Parts,
    private readonly servers: Servers,
    private readonly streams: OpenStreams,
    private readonly shells: Shells,
    private readonly directory: DirectoryService,
    private readonly teardown: Teardown,
  ) {}

  /** Where the shells listen, if this process runs any over HTTP. */
  get url(): string | undefined {
    return this.servers.public?.url;
  }

  get adminUrl(): string | undefined {
    return this.servers.admin?.url;
  }

  async onApplicationBootstrap(): Promise<void> {
    const { core, url, adminUrl } = this;
    const parts = this.parts.names;
    if (!adminUrl) return;
    if (parts.includes('anp')) await this.directory.announce();
    core.log.info({ url, publicUrl: core.publicUrl, adminUrl, parts }, 'Ready.');
  }

  /** Serves a shell on stdin and stdout, until the input ends. */
  async serveStdio(name: string, streams: StdioStreams): Promise<void> {
    const shell = this.shells.opened.get(name);
    if (!shell?.stdio) throw new SetupError(`The ${name} shell cannot be served over stdio.`);
    const { catalog, engine, log, configuration } = this.core;
    const dependencies = { catalog, engine, log, limits: configuration.settings.limits };
    await shell.stdio(
      () => new CallerGateway(dependencies, { caller: LOCAL, shell: name, requestId: nextRequestId() }),
      streams,
    );
  }

  stop(options?: StopOptions): Promise<void> {
    return (this.stopped ??= this.shutDown(options));
  }

  /** The public port and the engine drain in alternating steps, an order that Nest's hooks cannot express. */
  private async shutDown(options?: StopOptions): Promise<void> {
    const { configuration, engine, log } = this.core;
    const server = this.servers.public;
    log.info('Stopping.');
    this.servers.isStopping = true;
    server?.disableKeepAlive();
    await Promise.all([engine.leave(), sleep(server ? configuration.settings.http.linger : 0)]);
    if (!options?.handBackNow) await server?.drain();
    server?.stopAccepting();
    await engine.drain(options);
    this.streams.endAll();
    await server?.close();
    await this.teardown.run((err) => log.error({ err }, 'Something did not stop cleanly.'));
  }
}

@Module({
  imports: [
    AssistantModule,
    AuditTrailModule,
    CatalogModule,
    DirectoryModule,
    EngineModule,
    GuardsModule,
    OutboundModule,
    ServersModule,
    ShellsModule,
    StoreModule,
    TrafficModule,
    UpstreamsModule,
  ],
  providers: [Core, Runtime],
})
class RuntimeModule {}

/**
 * Starts Tercet's modules in a Nest container of their own, as they need the finished tools of the application's.
 * Nest runs three phases. Within one, a module's hook runs after those of the modules that it imports.
 *
 * 1. Providers are built: ports, catalog, telemetry, store, engine, upstreams, directory. Where one must follow a
 *    provider that it does not use, it injects that one last, marked "after".
 * 2. `onModuleInit`: the whitelist is checked, and the shells open.
 * 3. `onApplicationBootstrap`: the engine starts, the listeners serve, and the process is ready.
 */
export async function startRuntime({ module, ...options }: RuntimeOptions): Promise<Runtime> {
  const teardown = new Teardown();
  const root = { module: RuntimeModule, imports: [ContextModule.register(options, teardown), module] };
  try {
    const context = await withoutSetupLogs(() =>
      NestFactory.createApplicationContext(root, { abortOnError: false }),
    );
    return context.get<Runtime>(Runtime);
  } catch (error) {
    await teardown.run();
    throw error;
  }
}
