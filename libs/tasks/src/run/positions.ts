import { AsyncLocalStorage } from 'node:async_hooks';

/** Where some code of a handler is: inside these steps, outermost first, or inside none. */
export interface Position {
  readonly owner?: symbol;
  readonly steps: readonly string[];
  readonly isInOnceOnly: boolean;
}

export const TOP_LEVEL: Position = { steps: [], isInOnceOnly: false };

export interface Positions {
  getStore(): Position | undefined;
  run(position: Position, work: () => unknown): unknown;
}

const shared: Positions = new AsyncLocalStorage<Position>();

/** For a handler that takes one step at a time. Before Node 24, using an `AsyncLocalStorage` slows every promise down. */
class SequentialPositions implements Positions {
  private current?: Position;

  getStore(): Position | undefined {
    return this.current;
  }

  async run(position: Position, work: () => unknown): Promise<unknown> {
    const outside = this.current;
    this.current = position;
    try {
      return await work();
    } finally {
      this.current = outside;
    }
  }
}

export function positionsFor(isSequential: boolean): Positions {
  return isSequential ? new SequentialPositions() : shared;
}
