import { setTimeout as sleep } from 'node:timers/promises';
import { hasTenants } from '#access';
import { SetupError, type Log, type Store } from '#core';
import { enableTenants, olderProcesses } from '#tasks';
import { actsAsCaller } from '#upstreams';
import type { Settings } from './settings.js';

const POLL_MS = 500;

/** What the settings use that release 0.1.0 would ignore in a stored task, or could not read. */
function newFeaturesIn({ auth, expose, tasks, upstreams }: Settings): string[] {
  const features = {
    tenants: hasTenants(auth),
    conditions: expose.some(({ when }) => when !== undefined),
    'calls on behalf of others': auth.gateways.length > 0,
    encryption: tasks.encrypt,
    "callers' tokens": Object.values(upstreams).some(actsAsCaller),
  };
  return Object.entries(features).flatMap(([name, isUsed]) => (isUsed ? name : []));
}

/** Readies the store for settings that change what is stored, before they take effect. */
export class StoreUpgrade {
  private readonly readyFor = new Set<string>();

  constructor(
    private readonly store: Store,
    private readonly log: Log,
  ) {}

  /**
   * Raises the store's version, which keeps older releases from starting, once none of them is running.
   * @param wait Whether to wait for older processes to end. Otherwise it fails while there are any.
   */
  async run(settings: Settings, { wait }: { wait: boolean }): Promise<void> {
    const features = newFeaturesIn(settings);
    if (features.every((name) => this.readyFor.has(name))) return;
    // Not raised sooner, so that the older processes can still restart if this one is rolled back.
    await this.outliveOlderProcesses(features, wait);
    if (hasTenants(settings.auth)) await enableTenants(this.store);
    await this.store.raiseFormat();
    await this.outliveOlderProcesses(features, wait);
    for (const name of features) this.readyFor.add(name);
  }

  private async outliveOlderProcesses(features: readonly string[], wait: boolean): Promise<void> {
    for (let isFirst = true; ; isFirst = false) {
      const older = await olderProcesses(this.store);
      if (older.length === 0) return;
      const why = `An older release is running on this store (${older.join(', ')}), and knows nothing of ${features.join(' or ')}.`;
      if (!wait) throw new SetupError(`${why} Upgrade or stop it first.`);
      if (isFirst) this.log.warn(`${why} Waiting until it is upgraded or stopped.`);
      await sleep(POLL_MS);
    }
  }
}
