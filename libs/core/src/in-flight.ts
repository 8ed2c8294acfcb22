/**
 * A map for short-lived things, such as requests in flight. A plain `Map` whose entries come and go leaves its old
 * hash tables in V8's old space, where they keep every finished request alive until a full garbage collection.
 * This one stores each item in a cell, and empties the cell on removal.
 */
export class InFlight<T, Key = never> {
  private readonly cells = new Map<Key | number, { item?: T }>();
  /** `add` counts up from this. */
  lastId = 0;

  get size(): number {
    return this.cells.size;
  }

  /** Gives the item a number of its own as its key. */
  add(item: T): number {
    this.set(++this.lastId, item);
    return this.lastId;
  }

  set(key: Key | number, item: T): void {
    this.cells.set(key, { item });
  }

  get(key: Key | number): T | undefined {
    return this.cells.get(key)?.item;
  }

  remove(key: Key | number): T | undefined {
    const cell = this.cells.get(key);
    if (!cell) return undefined;
    const { item } = cell;
    cell.item = undefined;
    this.cells.delete(key);
    return item;
  }

  filter(keep: (item: T) => unknown): T[] {
    const kept: T[] = [];
    this.cells.forEach(({ item }) => keep(item as T) && kept.push(item as T));
    return kept;
  }

  ids(): Iterable<Key | number> {
    return this.cells.keys();
  }

  *values(): Iterable<T> {
    for (const { item } of this.cells.values()) yield item as T;
  }
}
