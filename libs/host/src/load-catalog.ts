import { Identity } from '#access';
import { crossCheck, type Configuration } from '#config';
import { SetupError, type Catalog, type Log } from '#core';
import { LockReview } from '#lock';
import { Outbound } from '#outbound';
import { taskTools } from '#tasks';
import { openLog } from '#telemetry';
import { actsAsCaller } from '#upstreams';
import type { Application } from './read-application.js';
import { mountAssistant } from './runtime/assistant.module.js';
import { createCatalog } from './runtime/catalog.module.js';
import { mountDirectory } from './runtime/directory.module.js';
import { publicUrlOf } from './runtime/servers.module.js';
import { loadSecrets, openConfiguredStore } from './runtime/store.module.js';
import { Teardown } from './runtime/teardown.js';
import { createUpstreams } from './runtime/upstreams.module.js';

const UPSTREAM_TIMEOUT_MS = 60_000;

const noCalls = () => Promise.reject(new Error('This catalog is for reading: no call is made from it.'));
const NO_BUS = { commit: noCalls, subscribe: noCalls };

/**
 * The catalog that an application would serve, for reading only: no port is opened.
 * @param accepting For a new lock: no upstream's tool is withheld, and every upstream must answer.
 * @throws SetupError for whatever would stop a server's start in the tools or the whitelist.
 */
export async function loadCatalog(
  { configuration, tools }: Application,
  accepting = false,
): Promise<Catalog> {
  const catalog = await createCatalog(configuration, tools);
  catalog.mount(
    'Tercet',
    taskTools(() => {
      throw new Error('This catalog is for reading: it has no store, and so no tasks.');
    }, configuration.settings.tasks.maxWait),
  );
  await mountAssistant(configuration, catalog);
  await mountDirectory(configuration, catalog);
  await inspectUpstreams(configuration, catalog, accepting);
  crossCheck(configuration, catalog);
  return catalog;
}

/** Adds the upstreams' tools to the catalog, and disconnects. */
async function inspectUpstreams(
  configuration: Configuration,
  catalog: Catalog,
  accepting: boolean,
): Promise<void> {
  const { settings, source } = configuration;
  if (Object.keys(settings.upstreams).length === 0) return;
  const teardown = new Teardown();
  try {
    const log = await openLog({ ...settings.log, level: 'warn' }, 'stderr');
    const needsDid = Object.values(settings.upstreams).some(({ anp }) => anp);
    const identity = needsDid ? await loadIdentity(configuration, log, teardown) : undefined;
    const outbound = teardown.use(new Outbound(settings.egress));
    const review = accepting ? undefined : new LockReview(source.folder).review;
    const needsStore = Object.values(settings.upstreams).some(actsAsCaller);
    const deployment = needsStore ? await openDeployment(configuration, log, teardown) : undefined;
    const dependencies = { catalog, outbound, identity, deployment, bus: NO_BUS, log, review };
    const upstreams = teardown.use(await createUpstreams(configuration, dependencies));
    (await upstreams.prepare(settings.upstreams)).apply();
    await upstreams.waitForFirstListing(UPSTREAM_TIMEOUT_MS);
    const down = upstreams.health.find(({ state }) => state !== 'up');
    if (!accepting || !down) return;
    const why = down.lastError?.message ?? 'It has not answered.';
    throw new SetupError(
      `The upstream "${down.name}" is down, so its tools cannot be locked or checked. ${why}`,
    );
  } finally {
    await teardown.run();
  }
}

/** An upstream that acts as the caller is listed with an assertion, or perhaps with a stored grant. */
async function openDeployment(configuration: Configuration, log: Log, teardown: Teardown) {
  const store = await openConfiguredStore(configuration, log, teardown);
  return {
    store,
    secrets: await loadSecrets(configuration, () => store),
    publicUrl: publicUrlOf(configuration),
  };
}

/** The DID of the gateway that this configuration runs. An agent can verify it only while that gateway is up. */
async function loadIdentity(
  configuration: Configuration,
  log: Log,
  teardown: Teardown,
): Promise<Identity | undefined> {
  const secrets = await loadSecrets(configuration, () => openConfiguredStore(configuration, log, teardown));
  return Identity.of(publicUrlOf(configuration), secrets, configuration.settings.anp.did);
}
