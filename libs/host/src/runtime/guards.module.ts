import { Module, type CanActivate, type OnApplicationBootstrap } from '@nestjs/common';
import { Authenticator, CallerGuard, OriginGuard } from '#access';
import { Configuration, Policy, StoreUpgrade } from '#config';
import { Catalog, Secrets, type Log, type Store } from '#core';
import { Outbound } from '#outbound';
import { CatalogModule } from './catalog.module.js';
import { LOG } from './context.module.js';
import { OutboundModule } from './outbound.module.js';
import { PUBLIC_URL, Servers, ServersModule } from './servers.module.js';
import { STORE, StoreModule } from './store.module.js';

export const PUBLIC_GUARDS = Symbol('Guards of the public listener');
export const ADMIN_GUARDS = Symbol('Guards of the admin listener');

/** Who may reach each listener, and the settings for that, which a reload replaces. */
@Module({
  imports: [CatalogModule, OutboundModule, ServersModule, StoreModule],
  providers: [
    {
      provide: Authenticator,
      inject: [Configuration, PUBLIC_URL, STORE, Secrets, Outbound, LOG],
      useFactory: createAuthenticator,
    },
    {
      provide: StoreUpgrade,
      inject: [STORE, LOG],
      useFactory: (store: Store, log: Log) => new StoreUpgrade(store, log),
    },
    {
      provide: Policy,
      inject: [Configuration, Catalog, Authenticator, StoreUpgrade, LOG],
      useFactory: (
        configuration: Configuration,
        catalog: Catalog,
        authenticator: Authenticator,
        storeUpgrade: StoreUpgrade,
        log: Log,
      ) => new Policy({ configuration, catalog, authenticator, storeUpgrade, log }),
    },
    {
      provide: PUBLIC_GUARDS,
      inject: [Configuration, PUBLIC_URL, Authenticator, Catalog, LOG],
      useFactory: publicGuards,
    },
    { provide: ADMIN_GUARDS, inject: [Configuration, Servers, Authenticator, LOG], useFactory: adminGuards },
  ],
  exports: [Authenticator, Policy, PUBLIC_GUARDS, ADMIN_GUARDS],
})
export class GuardsModule implements OnApplicationBootstrap {
  constructor(
    private readonly configuration: Configuration,
    private readonly storeUpgrade: StoreUpgrade,
  ) {}

  /** It cannot be undone, so it follows the checks of the whitelist. It precedes the engine and the listeners. */
  onApplicationBootstrap(): Promise<void> {
    return this.storeUpgrade.run(this.configuration.settings, { wait: true });
  }
}

function createAuthenticator(
  { settings, source: { folder } }: Configuration,
  publicUrl: string,
  store: Store,
  secrets: Secrets,
  outbound: Outbound,
  log: Log,
): Authenticator {
  return new Authenticator(settings.auth, { publicUrl, folder, store, secrets, outbound, log });
}

function publicGuards(
  { settings: { http } }: Configuration,
  publicUrl: string,
  authenticator: Authenticator,
  catalog: Catalog,
  log: Log,
): CanActivate[] {
  const { hostname, origin } = new URL(publicUrl);
  const admission = {
    authenticator,
    get admitsAnyone() {
      return catalog.whitelist.admitsAnyone;
    },
  };
  return [
    new OriginGuard({ hosts: [hostname, ...http.hosts], origins: http.origins, own: origin }),
    new CallerGuard(admission, http.failedAuth, log),
  ];
}

function adminGuards(
  { settings }: Configuration,
  { admin }: Servers,
  authenticator: Authenticator,
  log: Log,
): CanActivate[] {
  const { http } = settings;
  const own = settings.admin.publicUrl ? new URL(settings.admin.publicUrl) : undefined;
  // On a network it is scraped under whatever name service discovery has for it.
  const hosts = admin?.isLoopback === false ? ['*'] : [...(own ? [own.hostname] : []), ...http.hosts];
  return [
    new OriginGuard({ hosts, origins: [], own: own?.origin }),
    new CallerGuard({ authenticator, admitsAnyone: false }, http.failedAuth, log),
  ];
}
