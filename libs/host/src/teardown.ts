/** Undoes what was set up, in reverse, whether the start failed halfway or the process is stopping. */
export class Teardown {
  private readonly steps: (() => unknown)[] = [];

  add(step: () => unknown): void {
    this.steps.push(step);
  }

  /** Keeps a thing that has `close`. */
  own<T extends { close?(): unknown }>(thing: T): T {
    this.add(() => thing.close?.());
    return thing;
  }

  async run(onError: (error: unknown) => void): Promise<void> {
    for (const step of this.steps.splice(0).reverse()) {
      try {
        await step();
      } catch (error) {
        onError(error);
      }
    }
  }
}
