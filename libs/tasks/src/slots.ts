/** A worker's room for tasks, which those from the queue and those that this process has just stored both use. */
export class Slots {
  private readonly waiting = new Set<() => void>();

  constructor(private free: number) {}

  /** Takes a slot if there is one. There never is while someone waits. */
  tryTake(): boolean {
    if (this.free === 0) return false;
    this.free--;
    return true;
  }

  /** Takes a slot, first come first served, or gives up after `patience` ms. */
  async take(patience: number): Promise<boolean> {
    if (this.tryTake()) return true;
    return new Promise((resolve) => {
      const settle = (taken = true) => {
        clearTimeout(timer);
        this.waiting.delete(settle);
        resolve(taken);
      };
      const timer = setTimeout(settle, patience, false);
      this.waiting.add(settle);
    });
  }

  release(): void {
    const [next] = this.waiting;
    if (next) next();
    else this.free++;
  }
}
