import { Inject, Injectable, Module } from '@nestjs/common';
import { agentAt, callerUnder, Identity, type AuthSettings } from '#access';
import { Configuration, Policy } from '#config';
import { Catalog, Secrets, type Log, type Store } from '#core';
import { loadDirectory, type RegistrantLookup } from '#directory';
import { Outbound } from '#outbound';
import { CatalogModule } from './catalog.module.js';
import { LOG } from './context.module.js';
import { GuardsModule } from './guards.module.js';
import { OutboundModule } from './outbound.module.js';
import { PUBLIC_URL, ServersModule } from './servers.module.js';
import { STORE, StoreModule } from './store.module.js';
import { Teardown } from './teardown.js';
import { UPSTREAMS, UpstreamsModule } from './upstreams.module.js';

type DirectoryExports = Awaited<ReturnType<typeof loadDirectory>>;
type DirectoryDependencies = ConstructorParameters<DirectoryExports['Directory']>[1];

/** This gateway's own directory, and its entries in those of others. */
@Injectable()
export class DirectoryService {
  constructor(
    private readonly configuration: Configuration,
    private readonly policy: Policy,
    private readonly catalog: Catalog,
    private readonly outbound: Outbound,
    @Inject(Identity) private readonly identity: Identity | undefined,
    @Inject(PUBLIC_URL) private readonly publicUrl: string,
    @Inject(STORE) private readonly store: Store,
    private readonly secrets: Secrets,
    @Inject(LOG) private readonly log: Log,
    private readonly teardown: Teardown,
  ) {}

  mount(): Promise<void> {
    const { configuration, policy, catalog, outbound, identity, publicUrl, store, secrets, log } = this;
    const { limits } = configuration.settings;
    const registrants = registrantsUnder(() => policy.configuration.settings.auth);
    return mountDirectory(configuration, catalog, {
      publicUrl,
      limits,
      log,
      store,
      secrets,
      outbound,
      identity,
      registrants,
    });
  }

  /** Starts announcing. Call it once the DID document is being served, as the other side will ask for that. */
  async announce(): Promise<void> {
    const { configuration, catalog, outbound, identity, publicUrl, log } = this;
    const { directory, name, description } = configuration.settings;
    if (!directory?.announce.length) return;
    if (!identity) {
      const message =
        'announcing needs a DID, and publicUrl gives none. Put a host name in it, or set anp.did.';
      throw configuration.error([{ path: ['directory', 'announce'], message }]);
    }
    const { Announcer } = await loadDirectory();
    const dependencies = { name, description, publicUrl, catalog, identity, fetch: outbound.trusted, log };
    this.teardown.use(new Announcer(directory, dependencies));
  }
}

@Module({
  imports: [CatalogModule, GuardsModule, OutboundModule, ServersModule, StoreModule, UpstreamsModule],
  providers: [
    DirectoryService,
    // A provider, as the tools must be in the catalog before any module's `onModuleInit`.
    {
      provide: "The directory's tools",
      inject: [DirectoryService, /* after */ UPSTREAMS],
      useFactory: (directory: DirectoryService) => directory.mount(),
    },
  ],
  exports: [DirectoryService],
})
export class DirectoryModule {}

/**
 * Adds the directory's tools to a catalog, if the configuration opens any of them. Workers need them too.
 * @param dependencies Absent for a catalog that is only read.
 */
export async function mountDirectory(
  { settings: { directory: settings } }: Configuration,
  catalog: Catalog,
  dependencies?: DirectoryDependencies,
): Promise<void> {
  if (!settings || settings.registrants.length + settings.readers.length + settings.invoke.length === 0)
    return;
  const { Directory, directoryRules, directoryTools } = await loadDirectory();
  const directory = dependencies && new Directory(settings, dependencies);
  const tools = directoryTools(() => {
    if (!directory) throw new Error('This catalog is for reading: it has no store, and so no directory.');
    return directory;
  });
  catalog.mount('the directory', tools, directoryRules(settings));
}

/** Reads `auth` on each use: a registration outlasts a reload, but must get no input once its registrant is removed. */
function registrantsUnder(auth: () => AuthSettings): RegistrantLookup {
  return {
    of: (registrant) => callerUnder(auth(), registrant),
    at: (did, endpoint) => agentAt(did, endpoint, auth().did),
  };
}
