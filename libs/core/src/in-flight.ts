/**
 * What is under way, each thing under a key. A plain Map or Set would do, but one whose entries come and go leaves
 * its outgrown tables in V8's old space, where they keep every finished call alive until a full collection.
 * Here they hold only a cell, which is emptied.
 */
export class InFlight<T, Key = never> {
  private readonly cells = new Map<Key | number, { item?: T }>();
  private lastId = 0;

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

  ids(): Iterable<Key | number> {
    return this.cells.keys();
  }

  *values(): Iterable<T> {
    for (const { item } of this.cells.values()) yield item as T;
  }
}
