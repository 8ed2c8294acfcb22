import { qualifiedId, storedSecret, type CallerIdentity, type Store } from '#core';
import { deriveId } from '../model/keys.js';

/** The record of the tenants to which callers' older tasks were given, by a digest of each caller's id. */
const ASSIGNED_KEY = 'tenants/assigned';

type Assigned = Readonly<Record<string, string>>;

/** Derives the ids of tasks, with the deployment's secret. */
export class TaskIds {
  static async open(store: Store): Promise<TaskIds> {
    const [salt, assigned] = await Promise.all([
      storedSecret(store, 'task-ids', (replacement) => (ids.salt = replacement)),
      store.get<Assigned>(ASSIGNED_KEY),
    ]);
    const ids: TaskIds = new TaskIds(salt, assigned?.value);
    return ids;
  }

  private constructor(
    private salt: string,
    private readonly assigned?: Assigned,
  ) {}

  derive(...facts: string[]): string {
    return deriveId(this.salt, ...facts);
  }

  /**
   * Idempotency keys are not stored, so a task that was given to a tenant keeps the id that it got from its caller's
   * bare id. That caller goes on deriving ids from it, and a caller of that id without a tenant no longer does.
   */
  forKey(caller: CallerIdentity, key: string): string {
    const { id, tenant } = caller;
    const assigned = this.assigned?.[this.derive('caller', id)];
    if (assigned === undefined || caller.onBehalfOf) return this.derive('key', qualifiedId(caller), key);
    return this.derive('key', tenant === assigned ? id : qualifiedId({ id, tenant: tenant ?? '' }), key);
  }

  /** Records that these callers' older tasks are being given to their tenants. Processes read that when they start. */
  async recordAssigned(store: Store, callers: readonly { id: string; tenant: string }[]): Promise<void> {
    if (callers.length === 0) return;
    const added = Object.fromEntries(callers.map(({ id, tenant }) => [this.derive('caller', id), tenant]));
    await store.update<Assigned>(ASSIGNED_KEY, (earlier) => ({ value: { ...earlier, ...added } }));
  }
}
