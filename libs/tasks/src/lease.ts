import type { Store } from '#core';

/** A role that one process holds at a time, for as long as it keeps asking. */
export class Lease {
  private readonly key: string;

  constructor(
    private readonly store: Store,
    role: string,
    private readonly holder: string,
    private readonly ttl: number,
  ) {
    this.key = `lease/${role}`;
  }

  /** Takes or renews the lease, and says whether it is held. */
  async hold(): Promise<boolean> {
    const { store, key, holder, ttl } = this;
    const current = await store.get<string>(key);
    if (current && current.value !== holder) return false;
    return (await store.commit([{ put: key, revision: current?.revision ?? 0, value: holder, ttl }])).applied;
  }

  async release(): Promise<void> {
    const current = await this.store.get<string>(this.key);
    if (current?.value === this.holder)
      await this.store.commit([{ remove: this.key, revision: current.revision }]);
  }
}
