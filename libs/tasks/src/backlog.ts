import { LRUCache } from 'lru-cache';

/**
 * Gives each new task a priority from how many unfinished tasks its caller has, so that a large batch waits
 * behind everyone else's few. The count is what this process last heard from the store, which costs no round trip.
 */
export class Backlogs {
  private readonly sizes = new LRUCache<string, number>({ max: 10_000, ttl: 2000 });

  /** One step for each power of ten. Finer steps would let a batch's late tasks overtake its early ones. */
  nextPriority(caller: string): number {
    const size = (this.sizes.get(caller) ?? 0) + 1;
    this.sizes.set(caller, size);
    return Math.min(Math.floor(Math.log10(size)), 9);
  }

  heard(caller: string, size: number): void {
    this.sizes.set(caller, size);
  }
}
